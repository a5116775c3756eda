package importer

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/spec"
)

// repository is a Git repo other than the input.
type repository struct {
	source *value
	// incomplete is set if it may give other files than Flux has.
	incomplete bool
}

// sourceOf returns what a sourceRef or a chartRef names, or the generator of that artifact.
func (f *flux) sourceOf(user *object, ref *value) *object {
	namespace := cmp.Or(ref.peek("namespace"), user.namespace())
	if ref.peek("kind") != "ExternalArtifact" {
		return f.find(ref.peek("kind"), namespace, ref.peek("name"))
	}
	for _, o := range f.objects {
		if isKind(o.value, "ArtifactGenerator") && o.namespace() == namespace && named(o.list("spec.artifacts"), "name", ref.peek("name")) != nil {
			return o
		}
	}
	return nil
}

// useSource is sourceOf, and marks both.
func (f *flux) useSource(user *object, ref *value) *object {
	ref.pick("apiVersion", "kind", "name", "namespace")
	source := f.sourceOf(user, ref)
	if source != nil {
		source.consumed = true
	}
	return source
}

func (f *flux) locateLayer(l *layer) (found bool) {
	l.consumed = true
	var why string
	if l.dir, l.elsewhere, why = f.locatePath(l.object, l.get("spec.sourceRef"), l.str("spec.path")); why != "" {
		f.skip(l.object, "%s", why)
		return false
	}
	if l.elsewhere != nil && l.name == bootstrapName && l.namespace() == bootstrapName {
		f.skip(l.object, "this is Flux's bootstrap, and its path is not in the input. To have what it applies, import a clone of the repo")
		return false
	}
	return true
}

// locatePath says where a path of a source is: in the input, in another repo, or why it is in neither.
func (f *flux) locatePath(user *object, ref *value, name string) (dir string, elsewhere *repository, why string) {
	dir = strings.TrimPrefix(path.Clean("/"+name), "/")
	source := f.useSource(user, ref)
	if source != nil && source.kindName() == "ArtifactGenerator" {
		from, prefix, found := artifactOrigin(source, ref.peek("name"))
		if !found {
			return "", nil, "its artifact is put together from several places, which import cannot follow. Copy its files, and give them an App"
		}
		user, ref, dir = source, from, path.Join(prefix, dir)
		source = f.useSource(user, ref)
	}
	dir = cmp.Or(dir, ".")
	own, ownName := f.find("GitRepository", bootstrapName, bootstrapName), bootstrapName
	bootstrapped := len(f.layers) > 0 && f.layers[0].object != nil
	if bootstrapped {
		own, ownName = f.sourceOf(f.layers[0].object, f.layers[0].get("spec.sourceRef")), f.layers[0].peek("spec.sourceRef.name")
	}
	isOwn := ref.peek("name") == ownName || source != nil && own != nil && repoName(source.peek("spec.url")) == repoName(own.peek("spec.url"))
	if !isOwn && source != nil {
		isOwn = f.isOrigin(source.peek("spec.url"))
	}
	switch {
	case f.exists(dir) && (isOwn || dir != "." && (source == nil || own == nil)):
		if source != nil {
			f.skip(source, "its files are copied as they are on disk, whatever its ref. Give `windvane run` the new repo, and its credentials")
		}
		return dir, nil, ""
	case isOwn && bootstrapped:
		return "", nil, "the repo has no " + dir + ". Correct the path, and import again"
	case ref.peek("kind") != "GitRepository":
		if source != nil {
			f.skip(source, "only charts are read from such a source")
		}
		return "", nil, "Windvane reads manifests from Git alone, and not from this " + ref.peek("kind") + ". Commit them, and give them an App"
	case source == nil:
		f.leftOut(ref.at, "%s: neither its GitRepository nor its path is in the input. The App is paused: set its source, or import a clone of the repo", user.id())
		return dir, &repository{source: newMap().set("repo", text("https://unknown.invalid/"+label(ref.peek("name")))), incomplete: true}, ""
	}
	return dir, f.gitRepository(source), ""
}

var (
	repoDecoration = regexp.MustCompile(`^(\w+://)?([^/@]*@)?|(\.git)?/*$`)
	remoteURL      = regexp.MustCompile(`(?m)^\s*url\s*=\s*(\S+)`)
)

// repoName is the same for a repo's https and ssh URLs.
func repoName(address string) string {
	return strings.ToLower(strings.Replace(repoDecoration.ReplaceAllString(address, ""), ":", "/", 1))
}

func (f *flux) isOrigin(address string) bool {
	config, _ := f.read(".git/config") // the input need not be a clone
	return slices.ContainsFunc(remoteURL.FindAllStringSubmatch(string(config), -1), func(match []string) bool { return repoName(match[1]) == repoName(address) })
}

var copyRule = regexp.MustCompile(`^@([^/]+)/([^*?\[{]*?)/?(\*\*)?$`)

// artifactOrigin finds the one folder of one source that a generated artifact is a part of.
func artifactOrigin(generator *object, name string) (ref *value, prefix string, found bool) {
	artifact := named(generator.list("spec.artifacts"), "name", name)
	artifact.pick("name", "revision", "originRevision")
	for _, rule := range artifact.list("copy") {
		from := copyRule.FindStringSubmatch(rule.str("from"))
		to := strings.TrimPrefix(rule.str("to"), "@artifact")
		if from == nil {
			return nil, "", false
		}
		if from[3] == "" && strings.HasSuffix(to, "/") {
			to += path.Base(from[2])
		}
		source := named(generator.list("spec.sources"), "alias", from[1])
		above, aligned := strings.CutSuffix(strings.TrimSuffix("/"+from[2], "/"), strings.TrimSuffix(to, "/"))
		if !aligned || source == nil || ref != nil && (ref != source || above != prefix) {
			return nil, "", false
		}
		source.take("alias")
		ref, prefix = source, above
	}
	return ref, strings.TrimPrefix(prefix, "/"), ref != nil
}

func (f *flux) gitRepository(o *object) *repository {
	address, _, password := withoutLogin(o.str("spec.url"))
	r, ref := &repository{source: newMap().set("repo", text(address))}, o.get("spec.ref")
	// Each of these goes before those after it, which Flux then ignores.
	commit, name, versions, tag, branch := ref.str("commit"), ref.str("name"), ref.str("semver"), ref.str("tag"), ref.str("branch")
	name = strings.TrimPrefix(strings.TrimPrefix(name, "refs/heads/"), "refs/tags/")
	switch {
	case commit == "" && name == "" && versions != "":
		r.incomplete = true
		f.leftOut(ref.where("semver"), "%s spec.ref.semver: a source follows no range of tags. Its Apps are paused: set source.ref to the tag that is running", o.id())
	default:
		r.source.set("ref", text(cmp.Or(commit, name, tag, branch, "master")))
	}
	secret := o.str("spec.secretRef.name")
	switch {
	case strings.HasPrefix(address, "ssh://") && secret != "":
		f.leftOut(o.where("spec.secretRef"), "%s spec.secretRef: the daemon uses its own SSH key and known hosts for every repo. Let that key read this one", o.id())
	case secret != "":
		password = f.secretKey(o, secret, o.where("spec.secretRef"), "a token that can read "+address, "password", "bearerToken")
	}
	r.source.set("token", password)
	r.incomplete = r.incomplete || len(o.list("spec.include")) > 0 || o.peek("spec.recurseSubmodules") == "true"
	r.incomplete = o.on("spec.suspend") || r.incomplete
	return r
}

// withoutLogin splits off what Windvane takes in no URL.
func withoutLogin(address string) (bare string, user, password *value) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil || parsed.Scheme == "ssh" {
		return address, nil, nil
	}
	secret, _ := parsed.User.Password()
	user, parsed.User = text(parsed.User.Username()), nil
	return parsed.String(), user, text(secret)
}

// secretKey stands for the first of some keys that a Secret has. If the input has none, that is left to fill in.
func (f *flux) secretKey(user *object, name string, at spec.Position, what string, keys ...string) *value {
	if secret := f.find("Secret", user.namespace(), name); secret != nil {
		for _, key := range keys {
			if found := f.dataOf(secret).child(key); found != nil {
				secret.consumed = true
				return text(found.text)
			}
		}
	}
	return f.fillIn(name, keys[0], what+", from the Secret "+user.namespace()+"/"+name, at)
}

// chartRepository sets the address and the login of a HelmRepository or an OCIRepository.
func (f *flux) chartRepository(o *object, chart, body *value) {
	address, user, password := withoutLogin(o.str("spec.url"))
	o.take("spec.type")
	if o.peek("spec.provider") == "generic" {
		o.take("spec.provider")
	}
	if secret, at := o.str("spec.secretRef.name"), o.where("spec.secretRef"); secret != "" {
		user = f.secretKey(o, secret, at, "the user for "+address, "username")
		password = f.secretKey(o, secret, at, "the password for "+address, "password")
	}
	if address = strings.TrimSuffix(address, "/"); o.kindName() == "OCIRepository" {
		repo, name := path.Split(address)
		address = strings.TrimSuffix(repo, "/")
		chart.set("name", text(name))
	}
	chart.set("repo", text(address)).set("username", user).set("password", password)
	body.set("paused", flag(o.on("spec.suspend")))
}
