package gitsource

import (
	"bufio"
	"context"
	"crypto"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/hash"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
	gitsync "github.com/go-git/go-git/v5/utils/sync"
)

const (
	packDir = "objects/pack"
	// tempPrefix is go-git's too.
	tempPrefix = "tmp_"
	// packHeader is followed by the number of objects, in four bytes.
	packHeader = "PACK\x00\x00\x00\x02"
)

// tempFile is in a repository, and goes unless it has been renamed.
type tempFile struct{ *os.File }

func (r *repository) newTemp() (tempFile, error) {
	if err := os.MkdirAll(r.path(packDir), 0o700); err != nil {
		return tempFile{}, err
	}
	file, err := os.CreateTemp(r.path(packDir), tempPrefix)
	return tempFile{file}, err
}

// A sweep takes what stays.
func (t tempFile) discard() { _, _ = t.Close(), os.Remove(t.Name()) }

// receiver is a repository for go-git to fetch into. Its own way to take a pack holds each
// object in memory, and leaves behind what it has of a pack that is cut short.
type receiver struct {
	*repository
	ctx context.Context
}

func (r receiver) PackfileWriter() (io.WriteCloser, error) {
	file, err := r.newTemp()
	return incomingPack{file, r}, err
}

type incomingPack struct {
	tempFile
	to receiver
}

func (p incomingPack) Close() error {
	defer p.discard()
	_, err := p.to.addPack(p.to.ctx, p.tempFile)
	return err
}

// addPack indexes a pack, and moves it into place.
func (r *repository) addPack(ctx context.Context, file tempFile) (plumbing.Hash, error) {
	name, index, err := indexPack(ctx, r, file)
	if err != nil {
		return name, err
	}
	indexFile, err := r.newTemp()
	if err != nil {
		return name, err
	}
	defer indexFile.discard()
	built, err := index.Index()
	if err != nil {
		return name, err
	}
	buffered := bufio.NewWriter(indexFile)
	_, err = idxfile.NewEncoder(buffered).Encode(built)
	if err := errors.Join(err, buffered.Flush()); err != nil {
		return name, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	// A writer of go-git's is the one way to tell it of an index, short of having it read them all again.
	unused, err := r.PackfileWriter()
	if err != nil {
		return name, err
	}
	defer unused.Close()
	if err = os.Rename(indexFile.Name(), r.path(pack{hash: name}.file(".idx"))); err == nil {
		err = os.Rename(file.Name(), r.path(pack{hash: name}.file(".pack")))
	}
	if err == nil {
		unused.(*dotgit.PackWriter).Notify(name, index)
	}
	return name, err
}

// objectSource fails with [tooLarge] for what is above maxObject.
type objectSource interface {
	EncodedObject(plumbing.ObjectType, plumbing.Hash) (plumbing.EncodedObject, error)
}

// copyObjects adds one pack, with no deltas. It holds one object at a time, where go-git's encoder holds all.
func (r *repository) copyObjects(ctx context.Context, from objectSource, hashes []plumbing.Hash) (name plumbing.Hash, err error) {
	file, err := r.newTemp()
	if err != nil {
		return name, err
	}
	defer file.discard()
	buffered, count := bufio.NewWriter(file), uint32(0)
	_, _ = buffered.Write(binary.BigEndian.AppendUint32([]byte(packHeader), count)) // Flush reports it
	for _, hash := range hashes {
		encoded, err := from.EncodedObject(plumbing.AnyObject, hash)
		if size, is := errors.AsType[tooLarge](err); is {
			err = r.noteSize(hash, int64(size))
		} else if err == nil {
			count, err = count+1, writePackEntry(buffered, encoded)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return name, err
		}
	}
	if err := errors.Join(buffered.Flush(), endPack(file, count)); err != nil {
		return name, err
	}
	return r.addPack(ctx, file)
}

func writePackEntry(to *bufio.Writer, encoded plumbing.EncodedObject) error {
	// The first byte has the type and four bits of the size. The rest of that is a varint.
	header := []byte{byte(encoded.Type())<<4 | byte(encoded.Size()&0x0f)}
	if rest := uint64(encoded.Size() >> 4); rest > 0 {
		header = binary.AppendUvarint([]byte{header[0] | 0x80}, rest)
	}
	_, err := to.Write(header)
	compressed := gitsync.GetZlibWriter(to)
	defer gitsync.PutZlibWriter(compressed)
	return errors.Join(err, copyContent(compressed, encoded), compressed.Close())
}

// endPack fills in the number of objects, and appends the checksum.
func endPack(file tempFile, count uint32) error {
	if _, err := file.WriteAt(binary.BigEndian.AppendUint32(nil, count), int64(len(packHeader))); err != nil {
		return err
	}
	sum := hash.New(crypto.SHA1)
	_, err := file.Seek(0, io.SeekStart)
	if err == nil {
		_, err = io.Copy(sum, file)
	}
	if err == nil {
		_, err = file.Write(sum.Sum(nil))
	}
	return err
}
