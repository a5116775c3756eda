package render

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/windvane-dev/windvane/render/internal/node"
	"github.com/windvane-dev/windvane/render/spec"
)

// tenant is the limits of one team. A nil tenant has none.
type tenant struct {
	Name string
	spec.Tenant
}

func inFolder(file, folder string) bool { return strings.HasPrefix(file, path.Clean(folder)+"/") }

// findTenantFolders goes by every document that names one, used or not, so that
// nothing in a tenant's folder can hide the rule for that folder. While a file
// cannot be read, the folders of the last commit count too.
func (p *pass) findTenantFolders(read []*definitionFile) {
	for _, file := range read {
		if len(file.loose) > 0 {
			p.tenantFolders = append(p.tenantFolders, p.known.TenantFolders...)
		}
		for _, d := range file.definitions {
			if len(d.problems) > 0 {
				p.tenantFolders = append(p.tenantFolders, p.known.TenantFolders...)
			}
			for _, t := range d.spec.Get("tenants").Fields() {
				if folder := t.Get("folder").String(); inFolder(path.Clean(folder), definitionsDir) && d.kind != "App" {
					p.tenantFolders = append(p.tenantFolders, folder)
				}
			}
		}
	}
}

// tenantFolder returns the one that a definition is in, or "".
func (p *pass) tenantFolder(d *definition) string {
	if i := slices.IndexFunc(p.tenantFolders, func(folder string) bool { return inFolder(d.at.File, folder) }); i >= 0 {
		return p.tenantFolders[i]
	}
	return ""
}

// tenantFor names the cluster's tenant with the innermost folder around an App.
func (c *cluster) tenantFor(app *definition) (name string) {
	innermost := ""
	for key, t := range c.spec.Get("tenants").Fields() {
		if folder := path.Clean(t.Get("folder").String()); inFolder(app.at.File, folder) && len(folder) > len(innermost) {
			name, innermost = key.Text, folder
		}
	}
	return name
}

func (s *scope) checkTenants(tenants map[string]spec.Tenant) {
	for name, t := range tenants {
		written := s.cluster.spec.Get("tenants", name)
		at := s.cluster.spec.Where("tenants", name)
		if folder := written.Get("folder").String(); !inFolder(path.Clean(folder), definitionsDir) || node.HasReference(folder) {
			s.problemf(at, "tenant %s needs a folder under %s/, written with no reference", name, definitionsDir)
		}
		if namespace, account, _ := strings.Cut(t.ServiceAccount, "/"); namespace == "" || account == "" || len(t.Namespaces) == 0 {
			s.problemf(at, "tenant %s needs namespaces, and a serviceAccount written as NAMESPACE/NAME", name)
		}
	}
}

func (s *scope) findTenant(app *definition) {
	if name := s.cluster.tenantFor(app); name != "" {
		s.tenant = &tenant{name, s.cluster.tenants[name]}
	} else if folder := s.pass.tenantFolder(app); folder != "" {
		s.problemf(app.spec.Where("clusters"), "the Apps in %s are a tenant's, and cluster %s has no tenant for that folder. Take it out of clusters", folder, s.cluster.Name)
	}
}

func matchesAny(patterns []string, names ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(names, regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$").MatchString)
	})
}

// mayRead takes the path of an encrypted file, or the reference of an output.
func (t *tenant) mayRead(secret string) bool {
	names := []string{secret}
	if path.Dir(secret) == secretsDir {
		stem, _, _ := strings.Cut(path.Base(secret), ".")
		names = append(names, stem)
	}
	return t == nil || matchesAny(t.Secrets, names...)
}

func (t *tenant) refuseSecret(secret string) string {
	return fmt.Sprintf("tenant %s may not read %s. Have it added to the tenant's secrets", t.Name, secret)
}

func (t *tenant) mayFetch(source spec.Source) bool {
	climbs := strings.Contains(source.Location(), "..") || strings.Contains(source.Location(), "%")
	return t == nil || !climbs && matchesAny(t.Sources, source.URL, source.Location())
}

// recipient names the only key that opens the unit's files, if there is one.
func (t *tenant) recipient() string {
	if t == nil {
		return ""
	}
	return t.AgeRecipient
}

// checkTenancy refuses an object outside the tenant's namespaces. RBAC has the
// last word, but by then the object would be claimed from its rightful owner.
func (b appBuilder) checkTenancy(id spec.ObjectID, at spec.Position) {
	namespace := id.Namespace
	if id == spec.NamespaceID(id.Name) {
		namespace = id.Name
	}
	if t := b.tenant; t != nil && (namespace == "" || !matchesAny(t.Namespaces, namespace)) {
		b.problemf(at, "%s is outside the namespaces of tenant %s. Put it in one of: %s", id, t.Name, strings.Join(t.Namespaces, ", "))
	}
}

// serviceAccount returns the one to apply the app as, with its namespace.
func (b appBuilder) serviceAccount() string {
	account := b.release.ServiceAccount
	if account != "" && !strings.Contains(account, "/") {
		account = b.namespace() + "/" + account
	}
	if b.tenant == nil {
		return account
	}
	if b.release.Namespace != "" {
		b.checkTenancy(spec.NamespaceID(b.release.Namespace), b.resolved.Where("namespace"))
	}
	if account != "" && account != b.tenant.ServiceAccount {
		b.problemf(b.resolved.Where("serviceAccount"), "the Apps of tenant %s are applied as %s. Remove serviceAccount", b.tenant.Name, b.tenant.ServiceAccount)
	}
	return b.tenant.ServiceAccount
}
