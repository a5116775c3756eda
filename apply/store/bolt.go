package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/windvane-dev/windvane/apply/internal/batch"
)

var bucket = []byte("windvane")

type boltBackend struct {
	db     *bbolt.DB
	writes batch.Queue[func(*bbolt.Bucket)]
	// file is the one that was opened, and gone is set once it is no longer at its path.
	file fs.FileInfo
	gone error
}

func damaged(cause string) error {
	return fmt.Errorf("its %s is damaged (%s). Move it away, and run `windvane restore`", storeFile, cause)
}

// openBolt reads every key, since bbolt panics on a damaged page, and faults on a missing one.
func openBolt(file string, writable bool) (_ backend, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Sprint(cause))
		}
	}()
	b := &boltBackend{}
	b.db, err = bbolt.Open(file, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: !writable})
	if _, ofSystem := errors.AsType[syscall.Errno](err); errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrInUse
	} else if ofSystem {
		return nil, err
	} else if err != nil {
		return nil, damaged(err.Error())
	}
	if b.file, err = os.Stat(file); err == nil {
		err = b.db.View(func(tx *bbolt.Tx) error {
			if b.file.Size() < tx.Size() {
				return damaged("it is cut short")
			}
			return nil
		})
	}
	if err == nil {
		_, err = b.list("")
	}
	if err != nil {
		return nil, errors.Join(err, b.db.Close())
	}
	return b, nil
}

// checkInPlace refuses a file that has been deleted: writes would succeed, and be lost at the next
// start. It may have had the only key to OpenTofu's states, so it is put back.
func (b *boltBackend) checkInPlace() error {
	path := b.db.Path()
	now, err := os.Stat(path)
	switch {
	case b.gone != nil || err == nil && os.SameFile(now, b.file):
		return b.gone
	case err == nil:
		b.gone = fmt.Errorf("%s was replaced while it was in use. Start the daemon again to use the new one", path)
		return b.gone
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), b.db.View(func(tx *bbolt.Tx) error {
		var whole bytes.Buffer
		if _, err := tx.WriteTo(&whole); err != nil {
			return err
		}
		return renameio.WriteFile(path, whole.Bytes(), 0o600)
	}))
	if err != nil {
		return fmt.Errorf("%s was deleted while it was in use, and cannot be put back: %w", path, err)
	}
	b.gone = fmt.Errorf("%s was deleted while it was in use, and has been put back. Start the daemon again", path)
	return b.gone
}

func (b *boltBackend) view(read func(*bbolt.Bucket)) error {
	return b.db.View(func(tx *bbolt.Tx) error {
		if records := tx.Bucket(bucket); records != nil {
			read(records)
		}
		return nil
	})
}

func (b *boltBackend) get(key string) (value []byte, err error) {
	err = b.view(func(records *bbolt.Bucket) { value = bytes.Clone(records.Get([]byte(key))) })
	return value, err
}

// write shares its transaction with the others that wait. One that is refused leaves them alone.
func (b *boltBackend) write(key string, value []byte, admit func(string) error) (refused error) {
	err := b.writes.Do(func(records *bbolt.Bucket) {
		if refused = admit(digestOf(records.Get([]byte(key)))); refused == nil && value == nil {
			refused = records.Delete([]byte(key))
		} else if refused == nil {
			refused = records.Put([]byte(key), value)
		}
	}, b.commit)
	return cmp.Or(err, refused)
}

func (b *boltBackend) commit(writes []func(*bbolt.Bucket)) error {
	if err := b.checkInPlace(); err != nil {
		return err
	}
	return b.db.Update(func(tx *bbolt.Tx) error {
		records, err := tx.CreateBucketIfNotExists(bucket)
		for i := 0; err == nil && i < len(writes); i++ {
			writes[i](records)
		}
		return err
	})
}

func (b *boltBackend) snapshot() (map[string][]byte, error) {
	values := map[string][]byte{}
	return values, b.view(func(records *bbolt.Bucket) {
		cursor := records.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			values[string(key)] = bytes.Clone(value)
		}
	})
}

func (b *boltBackend) list(prefix string) (keys []string, err error) {
	err = b.view(func(records *bbolt.Bucket) {
		cursor := records.Cursor()
		for key, _ := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, _ = cursor.Next() {
			keys = append(keys, string(key))
		}
	})
	return keys, err
}

func (b *boltBackend) close() error {
	b.writes.Committing.Lock()
	defer b.writes.Committing.Unlock()
	var err error
	if b.gone == nil && !b.db.IsReadOnly() {
		err = b.checkInPlace()
	}
	b.gone = bolterrors.ErrDatabaseNotOpen
	return errors.Join(err, b.db.Close())
}
