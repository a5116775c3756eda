//go:build cluster || slow

package test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/test/internal/lab"
)

// tenant is a user with an account at the lab's cloud, and its template in the repo.
type tenant struct {
	*rack
	cloud *lab.Cloud
}

func newTenant(t *testing.T, hosts ...string) tenant {
	r := newRack(t, hosts...)
	c := tenant{r, r.lab.Cloud()}
	c.setenv("TF_CLI_CONFIG_FILE", lab.TofuConfig())
	require.NoError(t, os.CopyFS(filepath.Join(c.work, "templates/lab"), os.DirFS("testdata/labcloud")))
	c.encrypt("secrets/cloud.yaml", "token: "+c.cloud.Token()+"\n")
	c.write(files{"clusters/provider.yaml": definition("Provider", "lab", "template: templates/lab",
		fmt.Sprintf("env:\n  LAB_CLOUD_URL: %s\n  LAB_CLOUD_TOKEN: ${{ secrets.cloud.token }}", c.cloud.URL))})
	return c
}

// rented is a cloud pool. More are its other fields.
func rented(name, role string, count int, more ...string) string {
	fields := append([]string{"role: " + role, "provider: lab", "region: north", fmt.Sprint("count: ", count)}, more...)
	if !slices.ContainsFunc(more, func(field string) bool { return strings.HasPrefix(field, "machine:") }) {
		fields = append(fields, "machine: {type: small, image: debian-12}")
	}
	return name + ":\n" + strings.TrimSuffix(indent(fields), "\n")
}

// servers go by the name of their machine. Their hosts can then be run on.
func (c tenant) servers() map[string]lab.Server {
	servers := map[string]lab.Server{}
	for name, server := range c.cloud.Servers() {
		name = strings.TrimPrefix(name, c.name+"-")
		servers[name], c.hosts[name] = server, server.Host
	}
	return servers
}

func (c tenant) requireServers(names ...string) map[string]lab.Server {
	c.Helper()
	servers := c.servers()
	require.ElementsMatch(c, names, slices.Collect(maps.Keys(servers)))
	return servers
}

func (c tenant) requireNothingRented() {
	c.Helper()
	c.requireServers()
	require.Empty(c, c.cloud.Networks())
	require.Empty(c, c.cloud.Records())
}
