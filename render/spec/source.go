package spec

import (
	"io/fs"
	"net/url"
)

// SourceKind is a kind of thing outside the repo.
type SourceKind string

// The kinds of source.
const (
	SourceGit   SourceKind = "git"
	SourceChart SourceKind = "chart"
	SourceFile  SourceKind = "file"
)

// Source is something outside the repo that an app is made from.
type Source struct {
	Kind SourceKind
	URL  string
	// Name is a chart's.
	Name string
	// Ref is a Git ref, or a chart's version or range of them.
	Ref                string
	Username, Password string
	// Tenant is whose App asks for it. A tenant gets none of the daemon's own
	// credentials, and nothing that was fetched for another.
	Tenant string
}

// Location is the source without its ref.
func (s Source) Location() string {
	if s.Name == "" {
		return s.URL
	}
	return s.URL + "/" + s.Name
}

func (s Source) String() string {
	if s.Ref == "" {
		return s.Location()
	}
	return s.Location() + "@" + s.Ref
}

// Fetched is a source's content, or why there is none.
type Fetched struct {
	// Revision is a commit, a chart's version or a file's digest. It is empty if
	// nothing could be fetched.
	Revision string
	// Floating is set if the source may give another revision the next time.
	Floating bool
	// Tree is a commit's files. Content is a chart's archive, or a file.
	Tree    fs.FS
	Content []byte
	// Err, with a revision, is why that may not be the newest.
	Err error
	// Unreachable is set if Err is that no server answered.
	Unreachable bool
}

// Resolved is a source, and the revision that it gave.
type Resolved struct {
	Location, Ref, Revision string
}

// SameServer reports whether credentials for one URL may be sent to another.
func SameServer(a, b string) bool {
	first, errFirst := url.Parse(a)
	second, errSecond := url.Parse(b)
	return errFirst == nil && errSecond == nil && first.Scheme == second.Scheme && first.Host == second.Host
}
