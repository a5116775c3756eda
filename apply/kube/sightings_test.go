package kube

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/windvane-dev/windvane/render/spec"
)

func TestNothingIsKeptOfAppsAndObjectsThatHaveLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kept, namespace := spec.ObjectID{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, spec.NamespaceID("shop")
		c := &Cluster{
			server: new(Servers).of("uid"), inventory: &inventory{},
			sightings: map[spec.ObjectID]sighting{}, fights: map[spec.ObjectID]fight{}, handovers: map[string]int{}, news: map[string]news{},
		}
		c.inventory.take(head{}, owners{"shop": {{ObjectID: kept}}})
		c.inventory.opened.Store(&map[spec.ObjectID]bool{kept: true})
		c.expect("shop", kept)
		c.expect("shop", namespace)
		for i := range 100 {
			app := fmt.Sprint("preview", i)
			generated := spec.ObjectID{Kind: "ConfigMap", Namespace: "shop", Name: app}
			c.expect("shop", generated)
			c.expect(app, namespace)
			c.expect(app, spec.NamespaceID(app))
			c.countRepair(generated)
			c.handovers[app]++
			c.isNews(app, "it failed")
			unlock, err := c.lock(t.Context(), app)
			require.NoError(t, err)
			unlock()
		}
		time.Sleep(2 * newsLife)

		c.forgetThePast()

		assert.ElementsMatch(t, []spec.ObjectID{kept, namespace}, slices.Collect(maps.Keys(c.sightings)))
		assert.Equal(t, []string{"shop"}, c.sightings[namespace].apps)
		assert.Equal(t, []int{0, 0, 0, 0}, []int{len(c.fights), len(c.handovers), len(c.news), len(c.locks)})
	})
}
