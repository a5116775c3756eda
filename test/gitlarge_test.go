//go:build slow

package test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestLongHugeFilesInTheRepoCostLittleMemory(t *testing.T) {
	const size = 600_000_000
	s := newScenario(t)
	s.write(shop())
	s.write(files{"junk/noise": "", "junk/zeros": "", "junk/more/zeros": "."})
	noise, err := os.Create(filepath.Join(s.work, "junk/noise"))
	require.NoError(t, err)
	_, err = io.CopyN(noise, rand.NewChaCha8([32]byte{}), size)
	require.NoError(t, err)
	require.NoError(t, noise.Close())
	require.NoError(t, os.Truncate(filepath.Join(s.work, "junk/zeros"), size))
	require.NoError(t, os.Truncate(filepath.Join(s.work, "junk/more/zeros"), size))
	// Git makes no delta of a file this large unless it is told to.
	s.git("config", "core.bigFileThreshold", "1g")
	s.git("-c", "core.compression=0", "add", "junk/noise")
	s.git("commit", "--message", "Noise")
	s.git("-c", "core.compression=0", "repack", "-d")
	s.git("-c", "core.compression=1", "add", "--all")
	s.git("commit", "--message", "Zeros")
	s.git("-c", "core.compression=1", "repack", "-d")
	require.NoError(t, os.RemoveAll(s.origin))
	s.git("clone", "--bare", "--config", "pack.window=1", ".", s.origin)
	s.git("config", "pack.window", "1")
	bases := s.git("-C", s.origin, "cat-file", "--batch-all-objects", "--batch-check=%(objectsize) %(deltabase)")
	require.Regexp(t, fmt.Sprint(size, " 0*[1-9a-f]"), bases, "one of them is a delta")

	for _, from := range []string{"a path", "https"} {
		if from == "https" {
			s.serveHTTPS()
		}
		s.serve("--interval", "1s")
		s.await(api.Ready)
		s.git("mv", "junk/zeros", "apps/shop/zeros.yaml")
		s.push(nil)
		assert.Contains(t, s.await(api.Failed).Message, "apps/shop/zeros.yaml")
		s.git("mv", "apps/shop/zeros.yaml", "junk/zeros")
		s.push(nil)
		s.await(api.Ready)

		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.daemon.Process.Pid))
		require.NoError(t, err)
		kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		require.NoError(t, err)
		t.Logf("from %s: a peak of %d MiB", from, kibibytes>>10)
		assert.Less(t, kibibytes>>10, 400)
		s.stop(syscall.SIGTERM)
	}
}
