package gitsource

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxDeltaDepth is Git's own.
	maxDeltaDepth = 4095
	// basesInMemory is how many bytes of deltas' bases are held. The rest go to files.
	basesInMemory = 32 << 20
)

// packEntry is one object of a pack. Only the place of a delta is known until it has been applied.
type packEntry struct {
	offset int64
	crc    uint32
	kind   plumbing.ObjectType
	size   int64
	hash   plumbing.Hash
	// depth counts the deltas on the way to it, and heavy is set if anything there is above maxObject.
	depth int
	heavy bool
}

// indexer works out the hashes of a pack's objects, in bounded memory. Its index has only those that go-git
// can read in bounded memory too. A small object that the pack has as a delta of a large one is stored loose.
type indexer struct {
	ctx     context.Context
	repo    *repository
	scanner *packfile.Scanner
	index   idxfile.Writer
	// The deltas that have yet to be applied, by how they name their base.
	byOffset map[int64][]packEntry
	byHash   map[plumbing.Hash][]packEntry
	delta    bufio.Reader
	held     int64
}

// errThinPack is no [serverFault], since a clone cures it: there, the server has nothing of ours to refer to.
var errThinPack = errors.New("the server's pack has a delta without its base")

// indexPack returns the pack's checksum, which is its name.
func indexPack(ctx context.Context, repo *repository, file io.ReadSeeker) (plumbing.Hash, *idxfile.Writer, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return plumbing.ZeroHash, nil, err
	}
	x := &indexer{ctx: ctx, repo: repo, scanner: packfile.NewScanner(file), byOffset: map[int64][]packEntry{}, byHash: map[plumbing.Hash][]packEntry{}}
	name, err := x.run()
	ofDisk := errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError))
	if err != nil && ctx.Err() == nil && !ofDisk && !errors.Is(err, errThinPack) {
		err = serverFault(fmt.Sprint("the server's pack is cut short or malformed: ", err))
	}
	return name, &x.index, err
}

func (x *indexer) run() (name plumbing.Hash, err error) {
	whole, err := x.scan()
	if err != nil {
		return name, err
	}
	if name, err = x.scanner.Checksum(); err != nil {
		return name, err
	}
	for _, entry := range whole {
		if err := x.record(entry, nil); err != nil {
			return name, err
		}
		if deltas := x.takeDeltas(entry); len(deltas) > 0 {
			if err := x.applyToWhole(entry, deltas); err != nil {
				return name, err
			}
		}
	}
	if len(x.byOffset)+len(x.byHash) > 0 {
		return name, errThinPack
	}
	return name, x.index.OnFooter(name)
}

// scan reads the pack from end to end, and returns the objects that are not deltas.
func (x *indexer) scan() (whole []packEntry, err error) {
	_, count, err := x.scanner.Header()
	for ; err == nil && count > 0; count-- {
		header, err := x.scanner.NextObjectHeader()
		if err != nil {
			return nil, err
		}
		entry := packEntry{offset: header.Offset, kind: header.Type, size: header.Length, heavy: header.Length > maxObject}
		hasher := plumbing.NewHasher(entry.kind, entry.size)
		var written int64
		switch written, entry.crc, err = x.scanner.NextObject(stoppable{x.ctx, hasher}); {
		case err != nil:
			return nil, err
		case written != entry.size || !entry.kind.Valid():
			return nil, errors.New("an object is not what its header says")
		case entry.kind == plumbing.OFSDeltaObject:
			x.byOffset[header.OffsetReference] = append(x.byOffset[header.OffsetReference], entry)
		case entry.kind == plumbing.REFDeltaObject:
			x.byHash[header.Reference] = append(x.byHash[header.Reference], entry)
		default:
			entry.hash = hasher.Sum()
			whole = append(whole, entry)
		}
	}
	return whole, err
}

// record needs the content of an object that is heavy and yet small.
func (x *indexer) record(entry packEntry, content *scratch) error {
	if err := x.repo.noteSize(entry.hash, entry.size); err != nil || entry.size > maxObject {
		return err
	}
	if !entry.heavy {
		x.index.Add(entry.hash, uint64(entry.offset), entry.crc)
		return nil
	}
	loose, writeHeader, err := x.repo.LazyWriter()
	if err != nil {
		return err
	}
	if err = writeHeader(entry.kind, entry.size); err == nil {
		err = content.copyTo(loose, 0, entry.size)
	}
	return errors.Join(err, loose.Close())
}

func (x *indexer) takeDeltas(base packEntry) []packEntry {
	deltas := slices.Concat(x.byOffset[base.offset], x.byHash[base.hash])
	delete(x.byOffset, base.offset)
	delete(x.byHash, base.hash)
	return deltas
}

func (x *indexer) applyToWhole(base packEntry, deltas []packEntry) error {
	content, err := x.newScratch(base.size)
	if err != nil {
		return err
	}
	defer content.release()
	if _, err := x.scanner.SeekObjectHeader(base.offset); err != nil {
		return err
	}
	if _, _, err := x.scanner.NextObject(stoppable{x.ctx, content}); err != nil {
		return err
	}
	return x.applyAll(base, content, deltas)
}

// applyAll goes on to the deltas of each result. It lets go of the base as early as it can, so that a chain holds two objects at a time.
func (x *indexer) applyAll(base packEntry, content *scratch, deltas []packEntry) error {
	if len(deltas) > 0 && base.depth == maxDeltaDepth {
		return errors.New("a chain of deltas is too long")
	}
	for i, entry := range deltas {
		result, err := x.apply(base, content, &entry)
		if i == len(deltas)-1 {
			content.release()
		}
		if err == nil {
			err = x.record(entry, result)
		}
		if err == nil {
			err = x.applyAll(entry, result, x.takeDeltas(entry))
		}
		if result.release(); err != nil {
			return err
		}
	}
	return nil
}

// apply completes the entry of a delta. It keeps the result only if that may be needed.
func (x *indexer) apply(base packEntry, content *scratch, entry *packEntry) (result *scratch, err error) {
	if _, err := x.scanner.SeekObjectHeader(entry.offset); err != nil {
		return nil, err
	}
	inflated, err := x.scanner.ReadObject()
	if err != nil {
		return nil, err
	}
	defer inflated.Close()
	x.delta.Reset(inflated)
	if entry.size, err = readDeltaHeader(&x.delta, base.size); err != nil {
		return nil, err
	}
	entry.kind, entry.depth, entry.heavy = base.kind, base.depth+1, entry.heavy || base.heavy || entry.size > maxObject

	hasher := plumbing.NewHasher(entry.kind, entry.size)
	var to io.Writer = hasher
	if len(x.byOffset[entry.offset])+len(x.byHash) > 0 || entry.heavy && entry.size <= maxObject {
		if result, err = x.newScratch(entry.size); err != nil {
			return nil, err
		}
		to = io.MultiWriter(hasher, result)
	}
	err = applyDelta(stoppable{x.ctx, to}, &x.delta, content, entry.size)
	entry.hash = hasher.Sum()
	return result, err
}

// stoppable is a writer that fails once its context has ended. A pack of a few bytes can unfold for hours.
type stoppable struct {
	ctx context.Context
	to  io.Writer
}

func (s stoppable) Write(content []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.to.Write(content)
}

// scratch is the content of an object, in memory or else in a file.
type scratch struct {
	size   int64
	memory []byte
	held   *int64
	file   tempFile
}

func (x *indexer) newScratch(size int64) (*scratch, error) {
	if size <= basesInMemory-x.held {
		x.held += size
		return &scratch{size: size, memory: make([]byte, 0, size), held: &x.held}, nil
	}
	file, err := x.repo.newTemp()
	return &scratch{size: size, file: file}, err
}

func (s *scratch) Write(content []byte) (int, error) {
	if s.file.File != nil {
		return s.file.Write(content)
	}
	s.memory = append(s.memory, content...)
	return len(content), nil
}

func (s *scratch) copyTo(to io.Writer, offset, size int64) (err error) {
	switch {
	case offset+size > s.size:
		err = errBadDelta
	case s.file.File != nil:
		_, err = io.CopyN(to, io.NewSectionReader(s.file, offset, size), size)
	default:
		_, err = to.Write(s.memory[offset : offset+size])
	}
	return err
}

// release takes nil, and one that is released already.
func (s *scratch) release() {
	switch {
	case s == nil:
		return
	case s.held != nil:
		*s.held -= s.size
	case s.file.File != nil:
		s.file.discard()
	}
	*s = scratch{}
}
