package gitsource

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

// Each fetch adds a pack, and each read may search them all. Each commit that is made here adds loose objects.
const (
	maxPacks = 64
	maxLoose = 1000
)

var errOutgrown = errors.New("the mirror has doubled since it was cloned")

type pack struct {
	hash plumbing.Hash
	size int64
}

func (p pack) file(extension string) string {
	return packDir + "/pack-" + p.hash.String() + extension
}

// tidy joins the small packs and the loose objects, once there are many. It leaves the largest
// pack, which is the clone's. When the rest outweigh that, it is time for a new clone, which has
// the server's deltas, and nothing that a force push has left behind.
func (r *repository) tidy(ctx context.Context) error {
	var loose []plumbing.Hash
	packs, err := r.packs()
	if err == nil {
		err = r.ForEachObjectHash(func(hash plumbing.Hash) error { loose = append(loose, hash); return nil })
	}
	if err != nil || len(packs) <= maxPacks && len(loose) <= maxLoose {
		return err
	}
	var rest, joined int64
	small := 0
	for i, p := range packs[:max(len(packs)-1, 0)] {
		// A pack is written again only into one half as large again, so history costs its logarithm.
		if rest += p.size; i == small && (i < maxPacks/2 || p.size <= 2*joined) {
			small, joined = i+1, joined+p.size
		}
	}
	if len(packs) > 0 && rest > packs[len(packs)-1].size {
		return errOutgrown
	}
	return r.join(ctx, packs[:small], loose)
}

// packs has the smallest first.
func (r *repository) packs() (packs []pack, err error) {
	hashes, err := r.ObjectPacks()
	for _, hash := range hashes {
		info, err := r.Filesystem().Stat(pack{hash: hash}.file(".pack"))
		if err != nil {
			return nil, err
		}
		packs = append(packs, pack{hash, info.Size()})
	}
	slices.SortFunc(packs, func(a, b pack) int { return cmp.Compare(a.size, b.size) })
	return packs, err
}

func (r *repository) join(ctx context.Context, packs []pack, loose []plumbing.Hash) error {
	objects := map[plumbing.Hash]bool{}
	for _, hash := range loose {
		objects[hash] = true
	}
	for _, p := range packs {
		if err := r.listPack(p, objects); err != nil {
			return err
		}
	}
	joined, err := r.copyObjects(ctx, r, slices.Collect(maps.Keys(objects)))
	if err != nil {
		return err
	}
	return r.change(func() (err error) {
		for _, p := range packs {
			if p.hash != joined {
				err = cmp.Or(err, r.DeleteOldObjectPackAndIndex(p.hash, time.Time{}))
			}
		}
		for _, hash := range loose {
			err = cmp.Or(err, r.DeleteLooseObject(hash))
		}
		return err
	})
}

func (r *repository) listPack(p pack, objects map[plumbing.Hash]bool) error {
	file, err := r.Filesystem().Open(p.file(".idx"))
	if err != nil {
		return err
	}
	defer file.Close()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(file).Decode(index); err != nil {
		return err
	}
	entries, err := index.Entries()
	for err == nil {
		var entry *idxfile.Entry
		if entry, err = entries.Next(); err == nil {
			objects[entry.Hash] = true
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
