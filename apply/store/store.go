// Package store keeps what Windvane must remember between runs, sealed with
// the installation's data key.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/secrets"
)

// formatVersion rises when older code could no longer read the store.
const formatVersion = 1

const headerKey = "header"

// backend is a durable map. A put is atomic, and on disk when it returns.
type backend interface {
	// get returns nil for a missing key.
	get(key string) ([]byte, error)
	put(key string, value []byte) error
	delete(key string) error
	// list returns the keys with a prefix, sorted.
	list(prefix string) ([]string, error)
	close() error
}

// header is the one entry that is not sealed.
type header struct {
	Format     int      `json:"format"`
	Recipients []string `json:"recipients"`
	DataKey    []byte   `json:"dataKey"`
}

// Store is a sealed map of JSON records. It is safe for concurrent use.
type Store struct {
	backend backend
	key     *secrets.DataKey
}

// unlock opens the backend with a key from the first ring or a former one. If
// it may write, it leaves the data key wrapped to the first ring alone.
func unlock(b backend, writable bool, rings ...*secrets.Keyring) (*Store, error) {
	raw, err := b.get(headerKey)
	if err != nil {
		return nil, err
	}
	var head header
	var key *secrets.DataKey
	if raw == nil {
		key, err = secrets.NewDataKey()
	} else {
		key, err = head.read(raw, rings)
	}
	if err != nil {
		return nil, err
	}

	if recipients := rings[0].Recipients(); writable && !slices.Equal(head.Recipients, recipients) {
		head = header{Format: formatVersion, Recipients: recipients}
		if head.DataKey, err = key.Wrap(rings[0]); err != nil {
			return nil, err
		}
		if raw, err = json.Marshal(head); err != nil {
			return nil, err
		}
		if err := b.put(headerKey, raw); err != nil {
			return nil, err
		}
	}
	return &Store{backend: b, key: key}, nil
}

func (h *header) read(raw []byte, rings []*secrets.Keyring) (*secrets.DataKey, error) {
	if err := json.Unmarshal(raw, h); err != nil {
		return nil, errors.New("its header is damaged. Restore the state dir from a backup")
	}
	if h.Format > formatVersion {
		return nil, fmt.Errorf("it has format %d, and this Windvane reads up to %d. Upgrade Windvane", h.Format, formatVersion)
	}
	key, err := secrets.UnwrapDataKey(h.DataKey, rings...)
	if err != nil {
		return nil, fmt.Errorf("it is sealed to the age key %s, which was not given. Set SOPS_AGE_KEY_FILE; "+
			"to rotate keys, start once with the old and the new key in that file", strings.Join(h.Recipients, " or "))
	}
	return key, nil
}

// Key is the installation's data key.
func (s *Store) Key() *secrets.DataKey { return s.key }

// Installation names this store and all that is restored from its backups.
func (s *Store) Installation() string { return s.key.Digest("installation")[:16] }

// Get reads the record at key. A missing record is the zero value.
func Get[T any](s *Store, key string) (T, error) {
	var record T
	sealed, err := s.backend.get(key)
	if err != nil || sealed == nil {
		return record, err
	}
	plain, err := s.key.Open(key, sealed)
	if err == nil {
		err = json.Unmarshal(plain, &record)
	}
	if err != nil {
		return record, fmt.Errorf("record %s of the store: %w. Restore the state dir from a backup", key, err)
	}
	return record, nil
}

// Put writes the record at key.
func Put[T any](s *Store, key string, record T) error {
	plain, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := s.backend.put(key, s.key.Seal(key, plain)); err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	return nil
}

// Delete removes the record at key, if there is one.
func (s *Store) Delete(key string) error { return s.backend.delete(key) }

// List returns the keys that start with prefix, sorted.
func (s *Store) List(prefix string) ([]string, error) { return s.backend.list(prefix) }

// Close releases the store for other processes.
func (s *Store) Close() error { return s.backend.close() }
