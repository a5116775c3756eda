package test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/windvane-dev/windvane/reconcile/api"
)

const onlyData = "--encrypted-regex=^(data|stringData)$"

func TestEverySOPSFormatIsReadAsGitOnWindowsLeavesIt(t *testing.T) {
	for name, lineEnd := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.write(shop())
			for name, plain := range map[string]string{
				"secrets/y.yaml": "db: {password: from-yaml}\n", "secrets/j.json": `{"db": {"password": "from-json"}}`,
				"secrets/d.env": "PASSWORD=from-dotenv\n", "secrets/i.ini": "[db]\npassword = from-ini\n", "secrets/b.pem": "line-one\r\nline-two\n",
			} {
				s.encrypt(name, plain)
				s.edit(name, "\n", lineEnd)
			}
			s.push(files{"apps/shop/secret.yaml": secret("all", "x") + `
  yaml: ${{ secrets.y.db.password }}
  json: ${{ secrets.j.db.password }}
  dotenv: ${{ secrets.d.PASSWORD }}
  ini: ${{ secrets.i.db.password }}
  binary: ${{ secrets.b }}
`})
			s.windvane(0, "plan")
			s.windvane(0, "render", "--cluster", s.name)
			s.once(api.Ready)

			assert.Equal(t, map[string]string{
				"value": "x", "yaml": "from-yaml", "json": "from-json", "dotenv": "from-dotenv", "ini": "from-ini", "binary": "line-one\r\nline-two\n",
			}, s.data("Secret", "all"))
			s.requireHidden("from-yaml", "from-json", "from-dotenv", "from-ini", "line-one", "ZnJvbS15YW1s")
		})
	}
}

func TestFilesAreDecryptedWholeBeforeKustomize(t *testing.T) {
	s := newScenario(t)
	s.encrypt("apps/base/secret.yaml", secret("db", "from-the-base"), onlyData)
	s.encrypt("apps/shop/patch.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {more: from-the-patch}\n")
	s.encrypt("apps/component/api.env", "TOKEN=from-the-component\n")
	s.encrypt("apps/component/key.bin", "\x00\xff\r\nfrom-a-file")
	s.push(files{
		"clusters/cluster.yaml": cluster(), "clusters/shop.yaml": app("shop"),
		"apps/base/kustomization.yaml": "resources: [secret.yaml]\nnamePrefix: base-",
		"apps/shop/kustomization.yaml": "resources: [../base]\ncomponents: [../component]\nnamePrefix: shop-\npatches: [{path: patch.yaml}]",
		"apps/component/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
			"secretGenerator: [{name: api, envs: [api.env], files: [key.bin], options: {disableNameSuffixHash: true}}]",
	})

	s.windvane(0, "plan")
	s.once(api.Ready)

	assert.Equal(t, map[string]string{"value": "from-the-base", "more": "from-the-patch"}, s.data("Secret", "shop-base-db"))
	assert.Equal(t, map[string]string{"TOKEN": "from-the-component", "key.bin": "\x00\xff\r\nfrom-a-file"}, s.data("Secret", "shop-api"))
	s.requireHidden("from-the-base", "from-the-patch", "from-the-component", "from-a-file")
}

// referToSecret pushes an app that uses secrets/db.yaml, and expects the value in the cluster.
func (s *scenario) referToSecret() {
	s.write(shop())
	s.push(files{"apps/shop/secret.yaml": secret("db", "${{ secrets.db.password }}")})
	s.once(api.Ready)
	assert.Equal(s, "the-password", s.data("Secret", "db")["value"])
	s.requireHidden("the-password")
}

func TestAPGPKeyDecrypts(t *testing.T) {
	s := newScenario(t)
	fingerprint := s.newPGPKey()
	s.write(files{"secrets/db.yaml": "password: the-password\n"})
	s.tool("sops", "encrypt", "--in-place", "--pgp", fingerprint, "secrets/db.yaml")

	s.referToSecret()
}

// No Vault runs here. This stands in for its transit engine, for sops and Windvane alike.
func TestAVaultKeyDecrypts(t *testing.T) {
	s := newScenario(t)
	type transit struct {
		Plaintext  string `json:"plaintext"`
		Ciphertext string `json:"ciphertext"`
	}
	var asked atomic.Int32
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		var given transit
		if json.NewDecoder(r.Body).Decode(&given) != nil || r.Header.Get("X-Vault-Token") != "the-vault-token" || path.Base(r.URL.Path) != "windvane" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]transit{"data": {strings.TrimPrefix(given.Ciphertext, "vault:v1:"), "vault:v1:" + given.Plaintext}})
	}))
	t.Cleanup(vault.Close)
	s.setenv("VAULT_TOKEN", "the-vault-token")
	s.write(files{"secrets/db.yaml": "password: the-password\n"})
	s.tool("sops", "encrypt", "--in-place", "--hc-vault-transit", vault.URL+"/v1/transit/keys/windvane", "secrets/db.yaml")

	// A file alone cannot say where the token goes.
	asked.Store(0)
	s.write(shop())
	s.push(files{"apps/shop/secret.yaml": secret("db", "${{ secrets.db.password }}")})
	assert.Contains(t, s.once(api.Failed).Message, "if you trust that address, set VAULT_ADDR to it")
	assert.Zero(t, asked.Load())

	s.setenv("VAULT_ADDR", vault.URL)
	s.referToSecret()
}

func TestACopyOfASecretInAnAnnotationIsMasked(t *testing.T) {
	s := newScenario(t)
	s.kubectl("create", "namespace", s.name)
	s.kubectl("apply", "--filename", s.saveFile("by-hand.yaml", secret("db", "set-by-hand")))
	s.write(shop())
	s.encrypt("apps/shop/secret.yaml", secret("db", "set-in-git"), onlyData)

	plan := s.windvane(0, "plan")

	assert.Contains(t, plan, "update Secret/"+s.name+"/db")
	assert.Contains(t, plan, "*** (after)")
	s.requireHidden("set-by-hand", "c2V0LWJ5LWhhbmQ", "set-in-git", "c2V0LWluLWdpdA")
}

func TestAServersErrorDoesNotShowASecret(t *testing.T) {
	s := newScenario(t)
	s.encrypt("secrets/db.yaml", "password: the password!\n")
	s.write(shop())
	s.push(files{"apps/shop/a.yaml": strings.Replace(configMap("a", "one"), "name: a", "name: a\n  labels:\n    password: ${{ secrets.db.password }}", 1)})

	assert.Contains(t, s.once(api.Failed).Message, `Invalid value: "***"`)
	s.requireHidden("the password!")
}
