package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/reconcile/api"
)

func TestBadInputIsReportedAndChangesNothingThatDependsOnIt(t *testing.T) {
	const sealed = "apps/shop/secret.yaml"
	writing := func(name, text string) func(*scenario) { return func(s *scenario) { s.write(files{name: text}) } }
	cases := []struct {
		name      string
		spoil     func(*scenario)
		where     string
		next      string
		clustered bool // only the cluster can tell
	}{
		{name: "an unknown field", spoil: writing("clusters/shop.yaml", app("shop", "wiat: false")), where: "clusters/shop.yaml:8", next: `did you mean "wait"?`},
		{name: "a broken definition", spoil: writing("clusters/shop.yaml", "spec:\n\tpath: x"), where: "clusters/shop.yaml:2", next: "spaces, no tabs"},
		{name: "a broken manifest", spoil: writing("apps/shop/b.yaml", configMap("b", `"two`)), where: "apps/shop/b.yaml:7", next: "quotes and brackets"},
		{name: "a nameless document", spoil: writing("apps/shop/b.yaml", configMap("", "two")), where: "apps/shop/b.yaml:2", next: "has no metadata.name"},
		{name: "a missing folder", spoil: func(s *scenario) { s.edit("clusters/shop.yaml", "apps/shop", "apps/shpo") }, where: "clusters/shop.yaml:7", next: `did you mean "shop"?`},
		{name: "a missing file", spoil: writing("apps/shop/kustomization.yaml", "resources:\n- a.yaml\n- gone.yaml"), where: "apps/shop/kustomization.yaml:3", next: "Commit it, or correct the path"},
		{name: "a missing reference", spoil: writing("apps/shop/b.yaml", configMap("b", "${{ secrets.db.password }}")), where: "apps/shop/b.yaml:7", next: "there is no file secrets/db.*"},
		{name: "a path out of the repo", spoil: writing("apps/shop/kustomization.yaml", "resources:\n- ../../../age.key"), where: "apps/shop/kustomization.yaml:2", next: "leads out of the repo"},
		{name: "a link out of the repo", spoil: func(s *scenario) {
			require.NoError(s, os.Symlink(filepath.Join(s.dir, "age.key"), filepath.Join(s.work, "apps/shop/key.yaml")))
		}, where: "clusters/shop.yaml:7", next: "the link apps/shop/key.yaml leads out of the repo"},
		{name: "a misspelt field", spoil: writing("apps/shop/b.yaml", configMap("b", "two")+"inmutable: true\n"), where: "apps/shop/b.yaml:2", next: "Correct its spelling", clustered: true},
		{name: "a wrong key", spoil: func(s *scenario) {
			_, stranger := s.newAgeKey("stranger.key")
			s.encrypt(sealed, secret("db", "the-password"), onlyData, "--age", stranger)
		}, where: sealed + `:\d+`, next: "sops updatekeys"},
		{name: "a plain part edited by hand", spoil: func(s *scenario) { s.edit(sealed, "name: db", "name: other") }, where: sealed + `:\d+`, next: "sops --rotate --ignore-mac"},
		{name: "a tampered value", spoil: func(s *scenario) { s.edit(sealed, "value: ENC", "moved: ENC") }, where: sealed + ":6", next: "Restore the file from Git"},
		{name: "a half-encrypted file", spoil: func(s *scenario) { s.edit(sealed, "stringData:\n", "stringData:\n    more: added-in-plain\n") }, where: sealed + ":6", next: "sops edit"},
		{name: "a leftover ENC", spoil: func(s *scenario) {
			s.write(files{sealed: strings.Split(s.read(sealed), "sops:")[0]})
		}, where: sealed + ":6", next: "Keep each encrypted file whole"},
		{name: "a number in stringData", spoil: func(s *scenario) { s.encrypt(sealed, secret("db", "73915528"), onlyData) }, where: sealed + ":6", next: "Put it in quotes"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newScenario(t)
			s.write(shop())
			s.encrypt(sealed, secret("db", "the-password"), onlyData)
			good := s.push(files{"clusters/blog.yaml": app("blog"), "apps/blog/c.yaml": configMap("c", "before")})
			s.once(api.Ready)
			version := s.get("Secret", "db").GetResourceVersion()

			s.write(files{"apps/shop/a.yaml": configMap("a", "after"), "apps/blog/c.yaml": configMap("c", "after")})
			c.spoil(s)
			s.push(nil)
			status := s.once(api.Failed)

			want := c.where + ": .*" + regexp.QuoteMeta(c.next)
			assert.Regexp(t, want, status.Message)
			assert.Regexp(t, "level=ERROR .*"+c.where+": ", s.output.String())
			if !c.clustered {
				assert.Regexp(t, want, s.windvane(1, "validate"))
			}
			assert.Equal(t, good, status.AppliedRevision)
			assert.Equal(t, []string{"one", "two", "after"}, []string{s.value("a"), s.value("b"), s.value("c")})
			assert.Equal(t, version, s.get("Secret", "db").GetResourceVersion())
			s.requireHidden("the-password", "added-in-plain", "73915528", "AGE-SECRET-KEY")
		})
	}
}

func TestAClusterWhoseProblemIsNotAmongThoseShownHasNotLeftTheRepo(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.once(api.Ready)

	s.push(files{"clusters/a.yaml": strings.Repeat(configMap("stray", "x"), 150), "clusters/cluster.yaml": "<<<<<<< HEAD\n" + cluster()})

	assert.Contains(t, s.once(api.Failed).Message, "there are more problems from here on")
}
