package gitsource_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/gitsource"
)

func numbered(count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf("line %d\n", i))
	}
	return lines
}

// mergeAsGitDoes lets each side change a commit, and expects Git's own result.
func (r repo) mergeAsGitDoes(base string, ours, theirs func()) (err error) {
	var heads []string
	for i, change := range []func(){ours, theirs} {
		r.git("checkout", "-B", fmt.Sprint("side", i), base)
		change()
		heads = append(heads, r.commit(fmt.Sprint("Side ", i)))
	}
	mirror := r.mirror()
	_, err = mirror.Tips(r.Context(), func(name string) bool { return strings.Contains(name, "side") })
	require.NoError(r, err)

	merged, err := mirror.Merge(r.Context(), heads[0], heads[1])
	want, conflict := exec.Command("git", "-C", r.dir, "merge-tree", "--write-tree", heads[0], heads[1]).Output()
	if conflict != nil {
		require.ErrorIs(r, err, gitsource.ErrCannotMerge, "%s", want)
		return err
	}
	require.NoError(r, err)
	tree, _ := merged.Hash(".")
	assert.Equal(r, strings.TrimSpace(string(want)), tree)
	return nil
}

func TestAMergeOfRandomEditsIsGits(t *testing.T) {
	r := newRepo(t)
	random := rand.New(rand.NewPCG(1, 2))
	base := r.commit("Base", "a/b.yaml", strings.Join(numbered(16), ""))
	edit := func() {
		lines := numbered(16)
		for range 2 {
			at := random.IntN(len(lines) - 1)
			lines = slices.Replace(lines, at, at+random.IntN(3), strings.Repeat(fmt.Sprintln("new", random.Int()), random.IntN(2)))
		}
		r.commit("Edit", "a/b.yaml", strings.Join(lines, ""))
	}
	clean := 0
	for range 40 {
		if r.mergeAsGitDoes(base, edit, edit) == nil {
			clean++
		}
	}
	assert.InDelta(t, 20, clean, 15, "both outcomes are tried")
}

func TestAMergeFollowsRenamesAndNamesItsConflicts(t *testing.T) {
	r := newRepo(t)
	text := strings.Join(numbered(30), "")
	base := r.commit("Base", "apps/a.yaml", text, "b", "b", "image", "\x00\n"+text)
	write := func(name, content string) func() { return func() { r.commit("Write", name, content) } }
	git := func(args ...string) func() { return func() { r.git(args...) } }
	edit, move := write("apps/a.yaml", text+"more\n"), git("mv", "apps", "moved")

	assert.NoError(t, r.mergeAsGitDoes(base, move, edit))
	assert.NoError(t, r.mergeAsGitDoes(base, edit, move))
	assert.NoError(t, r.mergeAsGitDoes(base, edit, edit))
	assert.NoError(t, r.mergeAsGitDoes(base, git("rm", "b"), write("apps/c.yaml", "c")))
	assert.NoError(t, r.mergeAsGitDoes(base, func() { require.NoError(t, exec.Command("chmod", "+x", r.dir+"/apps/a.yaml").Run()) }, edit))

	assert.ErrorContains(t, r.mergeAsGitDoes(base, git("rm", "apps/a.yaml"), edit), "both branches have changed apps/a.yaml")
	assert.ErrorContains(t, r.mergeAsGitDoes(base, write("c", "one"), write("c", "two")), "changed c")
	assert.ErrorContains(t, r.mergeAsGitDoes(base, write("c", "a file"), write("c/d", "in a folder")), "changed c")
	assert.ErrorContains(t, r.mergeAsGitDoes(base, write("image", "\x00\n"+text+"end\n"), write("image", "start\n\x00\n"+text)), "changed image")
	assert.ErrorContains(t, r.mergeAsGitDoes(base, edit, git("checkout", "--orphan", "side-of-its-own")), "no commit in common")
}

func TestAMergeOfManyEditsToOneFileIsGits(t *testing.T) {
	r := newRepo(t)
	var text string
	for i := range 300 {
		text += fmt.Sprintf("---\nname: object%d\nkind: Thing\nversion: 1\nsize: small\n", i)
	}
	base := r.commit("Base", "all.yaml", text)
	replace := func(from, to string) func() {
		return func() { r.commit("Edit", "all.yaml", strings.ReplaceAll(text, from, to)) }
	}

	assert.NoError(t, r.mergeAsGitDoes(base, replace("version: 1", "version: 2"), replace("object150\n", "renamed\n")))
}
