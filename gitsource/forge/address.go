package forge

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// address is where a repository is.
type address struct {
	// site is the service's web address, with no slash at its end.
	site *url.URL
	// owner is a user or an organisation, or on GitLab a path of groups.
	owner, name string
}

func (a address) repo() string { return a.owner + "/" + a.name }

// locate quotes no URL in its errors, as one may hold a password.
func locate(options Options) (address, error) {
	nested := options.Kind == "gitlab"
	site, path, web := splitCloneURL(options.CloneURL)
	repo := trimRepo(options.Repo)
	switch {
	case options.URL != "":
		var err error
		if site, err = parseSite(options.URL); err != nil {
			return address{}, err
		}
		if web {
			path = strings.TrimPrefix(path, strings.TrimPrefix(site.Path+"/", "/"))
		}
	case site == nil:
		return address{}, errors.New("--repo does not tell where the forge is. Set --forge-url and --forge-repo")
	case web && repo != "" && strings.HasSuffix(path, "/"+repo):
		site.Path = "/" + strings.TrimSuffix(path, "/"+repo)
	case web && !nested:
		// Without subgroups, what comes before the owner is the service's own path.
		if parts := strings.Split(path, "/"); len(parts) > 2 {
			site.Path, path = "/"+strings.Join(parts[:len(parts)-2], "/"), strings.Join(parts[len(parts)-2:], "/")
		}
	}

	parts := strings.Split(cmp.Or(repo, path), "/")
	last := len(parts) - 1
	if last == 0 || last > 1 && !nested || slices.ContainsFunc(parts, func(part string) bool { return !pathPart.MatchString(part) }) {
		if repo != "" {
			return address{}, errors.New("--forge-repo is not a repository's path. Write it as OWNER/NAME, such as acme/fleet")
		}
		return address{}, errors.New("--repo does not tell the repository's path on the forge. Set --forge-repo, such as acme/fleet")
	}
	return address{site: site, owner: strings.Join(parts[:last], "/"), name: parts[last]}, nil
}

var (
	pathPart = regexp.MustCompile(`^\.*[\w-][\w.+-]*$`)
	scpLike  = regexp.MustCompile(`^(?:[^@/]+@)?(\[[^]/]+\]|[^:/]+):(.*)$`)
	apiPath  = regexp.MustCompile(`(/api/v\d)?/*$`)
	// aliases are other names of the public services, such as those for SSH on port 443.
	aliases = map[string]string{
		"ssh.github.com": "github.com", "www.github.com": "github.com", "api.github.com": "github.com", "altssh.gitlab.com": "gitlab.com",
	}
)

// splitCloneURL returns no site for a local path. Only a web URL shows the
// service's scheme, port and path.
func splitCloneURL(text string) (site *url.URL, path string, web bool) {
	if match := scpLike.FindStringSubmatch(text); match != nil && !strings.Contains(text, "://") {
		text = "ssh://" + match[1] + "/" + match[2]
	}
	clone, err := url.Parse(text)
	if err != nil || clone.Hostname() == "" {
		return nil, "", false
	}
	switch clone.Scheme {
	case "http", "https":
		return newSite(clone.Scheme, clone.Host), trimRepo(clone.Path), true
	case "ssh":
		return newSite("https", strings.TrimSuffix(clone.Host, ":"+clone.Port())), trimRepo(clone.Path), false
	}
	return nil, "", false
}

func parseSite(text string) (*url.URL, error) {
	given, err := url.Parse(text)
	if err != nil || given.Hostname() == "" || given.Scheme != "https" && given.Scheme != "http" {
		return nil, errors.New("--forge-url is not a web address. Write it as https://git.example.com")
	}
	if given.User != nil {
		return nil, errors.New("--forge-url holds credentials, which other users can see. Put the token in WINDVANE_FORGE_TOKEN")
	}
	site := newSite(given.Scheme, given.Host)
	site.Path = apiPath.ReplaceAllString(given.Path, "")
	return site, nil
}

func newSite(scheme, host string) *url.URL {
	host = strings.ToLower(host)
	if scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	return &url.URL{Scheme: scheme, Host: cmp.Or(aliases[host], host)}
}

func trimRepo(path string) string { return strings.TrimSuffix(strings.Trim(path, "/"), ".git") }
