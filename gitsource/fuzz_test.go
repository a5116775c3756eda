package gitsource

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
	"github.com/hiddeco/sshsig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func FuzzADeltaGivesWhatGoGitsDoes(f *testing.F) {
	base := []byte(strings.Repeat("0123456789abcdef", 20))
	f.Add(base, packfile.DiffDelta(base, slices.Concat(base[100:], []byte("new"), base[:100])))
	f.Add(make([]byte, 1<<16), []byte("\x80\x80\x04\x80\x80\x04\x80"))
	for _, delta := range []string{"", "\x03\x00", "\x03\x01\x00", "\x03\x02\x91\x02\x02", "\x03\x01\x02ab", "\x03\x01\x01a\x01b", "\x02\x01\x01a", "\x03\x01\xff"} {
		f.Add([]byte("abc"), []byte(delta))
	}
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		var got bytes.Buffer
		reader := bufio.NewReader(bytes.NewReader(delta))
		size, err := readDeltaHeader(reader, int64(len(base)))
		if err == nil {
			err = applyDelta(&got, reader, &scratch{size: int64(len(base)), memory: base}, size)
		}
		// go-git takes a header that is cut short for one of an empty result, and refuses an empty base.
		if want, wantErr := packfile.PatchDelta(base, delta); len(base) > 0 && (err == nil || len(want) > 0) {
			require.Equal(t, wantErr == nil, err == nil, "%v, %v", wantErr, err)
			require.Equal(t, string(want), got.String())
		}
	})
}

func FuzzAllThatAPacksIndexNamesCanBeRead(f *testing.F) {
	objects := memory.NewStorage()
	var hashes []plumbing.Hash
	for _, end := range []string{"a", "ab", "abc"} {
		blob := &plumbing.MemoryObject{}
		blob.SetType(plumbing.BlobObject)
		_, _ = io.WriteString(blob, strings.Repeat("some text ", 20)+end)
		hash, _ := objects.SetEncodedObject(blob)
		hashes = append(hashes, hash)
	}
	for _, byHash := range []bool{false, true} {
		var whole bytes.Buffer
		_, err := packfile.NewEncoder(&whole, objects, byHash).Encode(hashes, 10)
		require.NoError(f, err)
		entries := whole.Bytes()[len(packHeader)+4 : whole.Len()-len(plumbing.ZeroHash)]
		f.Add(entries, uint32(3))
		f.Add(entries, uint32(1<<32-1))
		f.Add(entries[:len(entries)-5], uint32(3))
	}
	f.Fuzz(func(t *testing.T, entries []byte, count uint32) {
		repo := openRepository(t.TempDir())
		file, err := repo.newTemp()
		require.NoError(t, err)
		defer file.discard()
		_, err = file.Write(slices.Concat([]byte(packHeader), make([]byte, 4), entries))
		require.NoError(t, err)
		require.NoError(t, endPack(file, count))

		name, err := repo.addPack(t.Context(), file)
		if err != nil {
			require.ErrorAs(t, err, new(serverFault))
			return
		}
		named := map[plumbing.Hash]bool{}
		require.NoError(t, repo.listPack(pack{hash: name}, named))
		require.Equal(t, count > 0, len(named) > 0)
		for hash := range named {
			_, err := repo.EncodedObject(plumbing.AnyObject, hash)
			require.NoError(t, err)
		}
	})
}

func FuzzAMergeLosesNeitherSide(f *testing.F) {
	f.Add("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n")
	f.Add("a\nb", "a\nb\n", "x\na\nb")
	f.Add("", "a", "b")
	f.Add("a\r\nb\r\nc\r\n", "b\r\nc\r\n", "a\r\nb\r\n")
	f.Add("caf\xe9\n-\n\xff\n", "caf\xe8\n-\n\xff\n", "caf\xe9\n-\n\xfe\n")
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		for _, unopposed := range [][2]string{{ours, base}, {base, ours}, {ours, ours}} {
			merged, clean := mergeLines(base, unopposed[0], unopposed[1])
			require.True(t, clean)
			require.Equal(t, ours, merged)
		}
		merged, clean := mergeLines(base, ours, theirs)
		swapped, _ := mergeLines(base, theirs, ours)
		require.Equal(t, merged, swapped)
		for line := range strings.Lines(ours) {
			if clean && !strings.Contains(base, line) {
				require.Contains(t, merged, line)
			}
		}
	})
}

func FuzzATrailerIsALineThatStartsWithItsKey(f *testing.F) {
	for _, message := range []string{"Approve: a", "Fix\r\n\r\n  approve :\tb, c \r\nMore", "Approve:", "Not Approve: a\n> Approve: b", "Approve: a: b\x00\xff"} {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		values := slices.Collect(trailerValues(message+"\nApprove: last", "Approve"))
		require.Equal(t, "last", values[len(values)-1])
		require.LessOrEqual(t, len(values), strings.Count(strings.ToLower(message), "approve")+1)
		require.NotContains(t, strings.Join(values, ""), "\n")
		require.Empty(t, slices.Collect(trailerValues("> "+strings.ReplaceAll(message, "\n", "\n> "), "Approve")))
	})
}

func fixedSigner(f *testing.F, seed byte) (signer ssh.Signer, public string) {
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	require.NoError(f, err)
	return signer, string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func FuzzAFileOfKeysAddsOneOrNamesItself(f *testing.F) {
	_, public := fixedSigner(f, 1)
	for _, before := range []string{
		"", "\ufeff# Ours\r\n", "me@example.com ", `me@example.com,you@example.com namespaces="git" `, "* cert-authority ", `me valid-before="20200101" `,
		"\xff\xfe", "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nxg==\n-----END PGP PUBLIC KEY BLOCK-----\n",
	} {
		f.Add([]byte(before + public))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var keys Keys
		if err := keys.Add("the-file", content); err != nil {
			require.Regexp(t, `^the-file(:\d+: |: | has no key)`, err.Error())
		} else {
			require.NotZero(t, len(keys.pgp)+len(keys.ssh))
		}
	})
}

func FuzzASignatureCountsOnlyForWhatWasSigned(f *testing.F) {
	const head, message = "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\nauthor A <a@example.com> 1 +0000\ncommitter A <a@example.com> 1 +0000\n", "\nChange\n"
	trusted, public := fixedSigner(f, 1)
	stranger, _ := fixedSigner(f, 2)
	var keys Keys
	require.NoError(f, keys.Add("keys", []byte(public)))
	header := func(signer ssh.Signer, namespace string) string {
		signature, err := sshsig.Sign(strings.NewReader(head+message), signer, sshsig.HashSHA512, namespace)
		require.NoError(f, err)
		return "gpgsig " + strings.ReplaceAll(strings.TrimSpace(string(sshsig.Armor(signature))), "\n", "\n ") + "\n"
	}
	verified := func(text string) *object.Commit {
		encoded := &plumbing.MemoryObject{}
		encoded.SetType(plumbing.CommitObject)
		_, _ = io.WriteString(encoded, text)
		if commit, err := object.DecodeCommit(nil, encoded); err == nil && keys.verifyCommit(commit) == nil {
			return commit
		}
		return nil
	}
	good, otherTree := header(trusted, "git"), "tree "+strings.Repeat("1", 40)+"\n"
	signed := verified(head + good + message)
	require.NotNil(f, signed)
	for _, text := range []string{
		head + message, head + header(stranger, "git") + message, head + header(trusted, "file") + message,
		head + good + message + "Windvane-Approve: 1\n", otherTree + head + good + message, head + "gpgsig -----BEGIN PGP SIGNATURE-----\n" + message,
	} {
		assert.Nil(f, verified(text), text)
		f.Add(text)
	}
	f.Add(head + good + otherTree + message)
	f.Add(head + good + message)
	f.Fuzz(func(t *testing.T, text string) {
		if commit := verified(text); commit != nil {
			require.Equal(t, signed.TreeHash, commit.TreeHash)
			require.Equal(t, signed.String()[len("commit ")+40:], commit.String()[len("commit ")+40:])
			require.Empty(t, commit.ParentHashes)
		}
	})
}
