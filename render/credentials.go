package render

import (
	"cmp"
	"maps"
	"slices"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// ungenerated stands for a password that only a daemon can have.
const ungenerated = "(generated)"

// askForCredentials reads them before any reference is resolved, since the App's
// own values may refer to one.
func (s *scope) askForCredentials(dependencies *node.Node) {
	for _, dependency := range dependencies.Elements() {
		name, provider := dependency.Get("credential"), dependency.Get("app").String()
		switch {
		case name.Absent():
		case node.HasReference(name.Text + provider):
			s.problemf(name.At, "a credential and its app cannot come from references. Write them out")
		case s.unit.Credentials[name.Text] != "":
			s.problemf(name.At, "the credential %s is asked for twice. Give each a name of its own", name.Text)
		case s.cluster.apps[provider] != nil:
			if s.unit.Credentials == nil {
				s.unit.Credentials = map[string]string{}
			}
			s.unit.Credentials[name.Text] = provider
		}
	}
}

func (s *scope) password(credential Credential) string {
	if credential.Password == "" {
		return ungenerated
	}
	s.unit.Secrets = append(s.unit.Secrets, credential.Password)
	return credential.Password
}

func (s *scope) credential(r reference, name string) (*node.Node, spec.Problems) {
	if s.unit.Credentials[name] == "" {
		return r.fail("this App asks for no such credential%s. Add it to dependsOn", spec.Suggest(name, slices.Collect(maps.Keys(s.unit.Credentials))))
	}
	return node.Text(s.password(s.pass.known.Apps[s.unit.ID].Credentials[name]), r.at), nil
}

// credentialSecrets returns one for each credential that the app asks for, and one
// with all that it provides. A provider goes by the dependents that exist, so
// that a password stays valid until its app is really gone.
func (b appBuilder) credentialSecrets() (documents []*node.Node) {
	secret := func(name, field string, data map[string]string) {
		at := b.resolved.Where(field)
		document := (&node.Node{Kind: node.Map, At: at}).With("apiVersion", node.Text("v1", at)).With("kind", node.Text("Secret", at)).
			WithAt([]string{"metadata", "name"}, node.Text(name, at))
		for _, key := range slices.Sorted(maps.Keys(data)) {
			document = document.WithAt([]string{"stringData", key}, node.Text(data[key], at))
		}
		documents = append(documents, document)
	}
	for _, name := range slices.Sorted(maps.Keys(b.unit.Credentials)) {
		secret(name, "dependsOn", map[string]string{"username": name, "password": b.password(b.pass.known.Apps[b.unit.ID].Credentials[name])})
	}
	if b.release.Credentials == "" {
		return documents
	}
	provided := map[string]string{}
	for _, id := range b.pass.knownApps(b.cluster.Name) {
		for name, credential := range b.pass.known.Apps[id].Credentials {
			if credential.Provider == b.unit.ID.Name {
				provided[name] = b.password(credential)
			}
		}
	}
	secret(b.release.Credentials, "credentials", provided)
	return documents
}

func (p *pass) knownApps(cluster string) []spec.UnitID {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(p.known.Apps)), func(id spec.UnitID) bool { return id.Cluster != cluster })
	slices.SortFunc(ids, func(a, b spec.UnitID) int { return cmp.Compare(a.Name, b.Name) })
	return ids
}

// checkCredential takes the name from an app that has no credential of that name yet.
func (s *scope) checkCredential(name string, provider *scope, apps map[string]*scope, at spec.Position) {
	if provider.release.Credentials == "" && provider.unit.App != nil {
		s.problemf(at, "app %s hands out no credentials. Set its `credentials` to the name of a Secret for them", provider.unit.ID.Name)
	}
	has := func(id spec.UnitID) bool {
		return s.pass.known.Apps[id].Credentials[name].Provider == provider.unit.ID.Name
	}
	rivals := slices.DeleteFunc(s.pass.knownApps(s.cluster.Name), func(id spec.UnitID) bool { return !has(id) })
	for _, other := range slices.Sorted(maps.Keys(apps)) {
		if apps[other].unit.Credentials[name] == provider.unit.ID.Name {
			rivals = append(rivals, apps[other].unit.ID)
		}
	}
	if i := slices.IndexFunc(rivals, func(id spec.UnitID) bool { return id != s.unit.ID }); i >= 0 && !has(s.unit.ID) {
		s.problemf(at, "app %s has a credential %s from app %s too. Choose another name", rivals[i].Name, name, provider.unit.ID.Name)
	}
}
