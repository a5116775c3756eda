package render

import (
	"cmp"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/limit"
	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
)

// sourceUse is a source that a unit read, and the revision that it had.
type sourceUse struct {
	source   spec.Source
	at       spec.Position
	revision string
}

var urlPassword = regexp.MustCompile(`^\w+://[^/]*:[^/]*@`)

// fetch returns a source's content, if it is at hand. If not, the unit waits for
// it or has a problem.
func (s *scope) fetch(source spec.Source, at spec.Position) (spec.Fetched, bool) {
	switch all := source.String() + source.Username + source.Password; {
	case urlPassword.MatchString(source.URL):
		s.problemf(at, "this URL holds a password. Keep that in a secret, and refer to it from source.token, chart.password or a Provider's token")
		return spec.Fetched{}, false
	case strings.Contains(all, secrets.Undecrypted), strings.Contains(all, spec.Unknown):
		s.warnUnfetched(source.Location(), at)
		return spec.Fetched{}, false
	case !s.tenant.mayFetch(source):
		s.problemf(at, "tenant %s may not use %s. Have it added to the tenant's sources", s.tenant.Name, source.Location())
		return spec.Fetched{}, false
	case s.tenant != nil:
		source.Tenant = s.tenant.Name
	}
	isNew := !slices.ContainsFunc(s.sources, func(use sourceUse) bool { return use.source == source })
	if isNew && !s.spend(&s.budgets.read, source.Location(), at, one(limit.Sources)) {
		return spec.Fetched{}, false
	}
	if !slices.Contains(s.pass.fleet.Sources, source) {
		s.pass.fleet.Sources = append(s.pass.fleet.Sources, source)
	}
	fetched, known := s.pass.known.Sources[source]
	switch {
	case !known:
		s.unit.Fetching = secrets.NewMask(s.unit.Secrets).Text(source.String())
	case fetched.Revision == "" && fetched.Unreachable && s.pass.options.NetworkOptional:
		s.warn(at.Problemf("%v. What is made from it was not checked", fetched.Err))
		s.blind = true
	case fetched.Revision == "":
		s.problemf(at, "%v", fetched.Err)
	case fetched.Floating:
		s.warn(at.Problemf("%s is not pinned, so it can change with no commit here and no review. It is now %s", source, fetched.Revision))
	}
	s.sources = append(s.sources, sourceUse{source, at, fetched.Revision})
	return fetched, fetched.Revision != ""
}

func (s *scope) warnUnfetched(what string, at spec.Position) {
	s.warn(at.Problemf("%s was not checked: it cannot be fetched without its secrets and its stacks' outputs", what))
}

func (s *scope) resolvedSources() (resolved []spec.Resolved) {
	if len(s.sources) == 0 {
		return nil
	}
	mask := secrets.NewMask(s.unit.Secrets)
	for _, use := range s.sources {
		if r := (spec.Resolved{Location: mask.Text(use.source.Location()), Ref: use.source.Ref, Revision: use.revision}); !slices.Contains(resolved, r) {
			resolved = append(resolved, r)
		}
	}
	return resolved
}

// openSource returns a builder that reads from where the App's path or chart is.
func (b appBuilder) openSource() (appBuilder, bool) {
	if b.release.Source == nil {
		return b, true
	}
	return b.reading(spec.Source{Kind: spec.SourceGit, URL: b.release.Source.Repo, Ref: b.release.Source.Ref}, b.resolved.Where("source"))
}

// downloadName is that of a file from the web. A generator takes it for the file's key.
func downloadName(source spec.Source) string {
	address, _, _ := strings.Cut(source.URL, "?")
	if name := path.Base(address); name != "." && fs.ValidPath(name) {
		return name
	}
	return "file"
}

func download(address string) (spec.Source, string) {
	source := spec.Source{Kind: spec.SourceFile, URL: address}
	return source, downloadName(source)
}

// reading returns a builder that reads another repo, or a file from the web. The
// App's token goes to every repo on its source's server.
func (b appBuilder) reading(source spec.Source, at spec.Position) (appBuilder, bool) {
	if own := b.release.Source; own != nil && source.Kind == spec.SourceGit && spec.SameServer(own.Repo, source.URL) {
		source.Password = strings.TrimSpace(own.Token)
	}
	fetched, ok := b.fetch(source, at)
	b.foreign = foreignFiles(source, fetched)
	return b, ok
}

var (
	// remote matches what kustomize would download, or run git for.
	remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

	bareGitHub = regexp.MustCompile(`(?i)^github\.com[/:]`)

	// repoEnds are tried in order, to tell a repo from the folder in it.
	repoEnds = []*regexp.Regexp{
		regexp.MustCompile(`^(.*/_git/[^/]+)(.*)`),
		regexp.MustCompile(`^(.*?[^:/])(//.*)`),
		regexp.MustCompile(`^(.*?[^/]\.git)(/.*|$)`),
	}
	ownerAndName = regexp.MustCompile(`^((?:\w+://[^/]+/|[^/:]+:)[^/]+/[^/]+)(.*)`)
)

// parseRemote reads a remote entry of a kustomization, in kustomize's own forms.
// It returns the source, and the name in it.
func parseRemote(entry string) (spec.Source, string) {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(entry, "git::"), "?")
	query, _ := url.ParseQuery(rawQuery) // what can be read of it counts
	address = bareGitHub.ReplaceAllLiteralString(address, "https://github.com/")
	source := spec.Source{Kind: spec.SourceGit, URL: address, Ref: cmp.Or(query.Get("ref"), query.Get("version"))}
	var parts []string
	for _, end := range repoEnds {
		if parts == nil {
			parts = end.FindStringSubmatch(address)
		}
	}
	if parts == nil && query.Get("ref") == "" && strings.HasPrefix(entry, "http") && hasExtension(address, ".yaml", ".yml", ".json") {
		return download(entry)
	}
	if parts == nil {
		parts = ownerAndName.FindStringSubmatch(address)
	}
	if parts == nil {
		return source, "."
	}
	source.URL = parts[1]
	return source, path.Clean("./" + parts[2])
}
