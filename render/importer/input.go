package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// dir is the input, or the folder that it is in.
func (j *job) dir() string {
	if j.isDir(j.Path) {
		return j.Path
	}
	return path.Dir(j.Path)
}

// enter makes a folder that holds the input the root of all paths.
func (j *job) enter(dir string) {
	if dir != "." {
		j.Tree, _ = fs.Sub(j.Tree, dir) // the name is valid
		j.Path, j.Folder = path.Join(".", strings.TrimPrefix(j.Path, dir)), path.Base(dir)
	}
}

func (j *job) shownPath() string { return path.Join(j.Folder, j.Path) }

func (j *job) exists(name string) bool {
	_, err := fs.Stat(j.Tree, name)
	return err == nil
}

func (j *job) isDir(name string) bool {
	info, err := fs.Stat(j.Tree, name)
	return err == nil && info.IsDir()
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

// filesIn lists a file, or those under a folder that have one of the extensions and are not hidden.
func (j *job) filesIn(root string, extensions ...string) (names []string, err error) {
	err = fs.WalkDir(j.Tree, root, func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != root && strings.HasPrefix(path.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("read %s: %w", name, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && (name == root || hasExtension(name, extensions...)):
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

// read is the one way to a file's content. A pipe would never end.
func (j *job) read(name string) ([]byte, error) {
	info, err := fs.Stat(j.Tree, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() && !info.IsDir() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("it is no regular file")}
	}
	if err := limit.Check(limit.FileSize, info.Size()); err != nil {
		return nil, tooMuch(spec.Position{File: name}, "the file", err)
	}
	return fs.ReadFile(j.Tree, name)
}

// tooMuch ends the import, where another fault of one Kustomization is only listed.
func tooMuch(at spec.Position, subject string, exceeded error) error {
	return fmt.Errorf("%s: %s %w", at, subject, exceeded)
}

// readFile is read with an error for the user.
func (j *job) readFile(name string, namedAt spec.Position) ([]byte, error) {
	if !fs.ValidPath(name) {
		return nil, namedAt.Problemf("%s is outside the input. Import from a whole clone of the repo", name)
	}
	data, err := j.read(name)
	if limit.Is(err) {
		return nil, err
	}
	if cause, named := errors.AsType[*fs.PathError](err); named {
		err = cause.Err
	}
	if err != nil && namedAt.File == name {
		return nil, namedAt.Problemf("it cannot be read: %v", err)
	} else if err != nil {
		return nil, namedAt.Problemf("%s cannot be read: %v. Put it there, or correct its name", name, err)
	}
	return data, nil
}

// source is a file of the input, with tokens in place of its secrets.
type source struct {
	raw       []byte
	documents []*value
	// plain is set if raw cannot be copied: it has a secret in plaintext, or is encrypted to another key.
	plain bool
}

// readSource parses a file. If it is a patch, target is the kind that it is for.
func (j *job) readSource(name, target string, namedAt spec.Position) (*source, error) {
	raw, err := j.readFile(name, namedAt)
	if err != nil {
		return nil, err
	}
	s := &source{raw: raw}
	if s.documents, err = parse(name, raw); err != nil {
		return nil, err
	}
	if isSOPS(raw) {
		if err := limit.Check(limit.EncryptedSize, len(raw)); err != nil {
			return nil, tooMuch(spec.Position{File: name}, "the file", err)
		}
		plain, hint := j.decrypt(name, raw)
		opened, _ := parse(name, plain) // what is missing from it is left to fill in
		for i, document := range s.documents {
			var twin *value
			if len(opened) == len(s.documents) {
				twin = opened[i]
			}
			document.put("sops", nil)
			j.unseal(document, twin, token{file: secretsOf(document, name), key: "value", hint: hint, sealed: true})
			uncomment(document)
		}
		s.plain = plain == nil
	}
	s.documents = objectsIn(s.documents)
	for _, document := range s.documents {
		s.plain = j.hide(document, target) || s.plain
	}
	return s, nil
}

func isSOPS(data []byte) bool { return secrets.HasCiphertext(node.UTF8(data)) }

// decrypt returns nil, and a hint for what is then left to fill in, if the file does not open.
func (j *job) decrypt(name string, data []byte) (plain []byte, hint string) {
	opened, err := j.Keyring.Decrypt(name, data)
	switch at := (spec.Position{File: name}); {
	case err == nil:
		return opened.Plain, ""
	case errors.Is(err, secrets.ErrNoKey):
		j.check(at, "no key of yours opens this file, so its values are left to fill in. To have them carried over, import again with its key, such as in SOPS_AGE_KEY_FILE")
	default:
		j.check(at, "its values are left to fill in, unless you mend it and import again: %v", err)
	}
	return nil, "its value in " + name
}

// unseal swaps each encrypted value for a token, with what the decrypted twin has in its place.
func (j *job) unseal(v, twin *value, t token) {
	if strings.HasPrefix(v.text, "ENC[") {
		if t.at = v.at; twin.isScalar() {
			t.value = twin
		}
		v.text = j.word(t)
	}
	for i, item := range v.list("") {
		if twins := twin.list(""); i < len(twins) {
			j.unseal(item, twins[i], t)
		} else {
			j.unseal(item, nil, t)
		}
	}
	for key, item := range v.fields() {
		inner := t
		if inner.key = key; key == "data" && t.hint != "" {
			inner.hint += ", in base64"
		}
		j.unseal(item, twin.child(key), inner)
	}
}
