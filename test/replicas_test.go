package test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/forges"
)

func TestAnyReplicaTakesAnyCall(t *testing.T) {
	s := newHosted(t, forges.NewGitHub)
	notifications := s.receive("WINDVANE_NOTIFY_URL", "the-key")
	s.setenv("WINDVANE_NOTIFY_SECRET", "the-key")
	claims := func(names ...string) files {
		text := ""
		for _, name := range names {
			text += strings.Replace(volumeClaim, "name: data", "name: "+name, 1)
		}
		return files{"apps/shop/volumes.yaml": text, "clusters/shop.yaml": everywhere("shop", "wait: false")}
	}
	s.write(twoClusters("after: {clusters: [NAME]}"))
	s.push(claims("by-api", "by-trailer", "by-review"))
	r := s.replicate(3)
	r.awaitAll(2)
	s.site.AddWebhook(r.daemon.URL+"/webhook", webhookSecret)

	// The brake, with the holder's own refusals.
	r.useOtherThan("NAME")
	assert.Contains(t, s.windvane(1, "pause", s.name, "--app", "shp"), `did you mean "shop"`)
	s.windvane(0, "pause", s.name, "--by", "on-call")
	assert.Equal(t, api.Paused, r.clusterStatus("NAME").Phase, "the replica that was asked shows it at once")
	commit := s.pushValue("two")
	s.windvane(3, "sync", "--wait")
	assert.Equal(t, api.WaitCluster, r.clusterStatus(prod).Waiting.For)
	s.windvane(0, "resume", s.name)
	s.windvane(0, "sync", "--wait", "--revision", commit)
	assert.Equal(t, "two", s.value(prod+"/a"))

	// Each way to approve.
	s.push(claims("by-trailer", "by-review"))
	s.windvane(3, "sync", "--wait")
	assert.Equal(t, api.EventHeld, received[api.Notification](s.scenario, notifications, 1)[0].Event)
	s.windvane(0, "approve", s.name, r.clusterStatus("NAME").Held[0].ID, "--by", "on-call")
	s.eventually("prod to be held", func() bool { return r.clusterStatus(prod).Phase == api.AwaitingApproval })
	// A hold that is approved at once is no news.
	assert.Equal(t, api.EventHeld, received[api.Notification](s.scenario, notifications, 2)[1].Event)
	s.approveByTrailer(r.clusterStatus(prod).Held...)
	r.awaitAll(2)

	s.write(claims("by-trailer"))
	pr := s.propose(forges.Author, "shrink", nil)
	pr.await("plan", "PersistentVolumeClaim/NAME-prod/by-review")
	pr.approve()
	pr.merge(forges.Merge)
	r.awaitAll(2)
	pr.await("outcome", "| `NAME-prod` | ✅ Applied")
	assert.Len(t, s.site.Notes(pr.number), 2, "one replica talks to the forge")
	assert.Len(t, received[api.Notification](s.scenario, notifications, 1), 2, "and notifies")

	scraped := ""
	for _, one := range r.running {
		r.use(one)
		scraped += s.httpGet("/metrics")
		assert.Regexp(t, `(?s)operated +cluster +by on-call.*approved +app/shop +by on-call.*by a review of pull request`, s.windvane(0, "history", s.name))
		assert.Regexp(t, `(?s)by a trailer in.*by a review of pull request`, s.windvane(0, "history", s.expand(prod)))
		assert.Contains(t, s.windvane(0, "plan"), "No changes.")
	}
	assert.Equal(t, 2, strings.Count(scraped, "\nwindvane_cluster_info{"), "each cluster's series come from its holder alone")
	assert.Empty(t, s.secretsIn(r.home, client.MatchingLabels{"windvane.dev/store-subject": "order"}))
}

func TestAStackOfOneReplicaFeedsAnAppOfAnother(t *testing.T) {
	s := newScenario(t)
	network := func(name, note string, spec ...string) files {
		return files{"clusters/network.yaml": definition("Cluster", name, append(spec, "stacks: {net: {module: infra/net, inputs: {note: "+note+"}}}")...)}
	}
	s.write(shop())
	s.write(files{
		"infra/net/main.tf": "terraform {\n backend \"local\" {}\n}\nvariable \"note\" {}\nresource \"terraform_data\" \"it\" { input = var.note }\noutput \"note\" { value = terraform_data.it.output }\n",
		"apps/shop/a.yaml":  configMap("a", "${{ clusters.NAME-net.stacks.net.note }}"),
	})
	s.push(network("NAME-net", "one"))
	r := s.replicate(2)
	r.awaitAll(2)
	assert.Equal(t, "one", s.value("a"))

	s.write(network("NAME-hub", "two", "renamedFrom: NAME-net"))
	s.edit("apps/shop/a.yaml", "NAME-net", "NAME-hub")
	s.push(nil)
	s.windvane(0, "sync", "--wait")
	assert.Equal(t, "two", s.value("a"))
	assert.Len(t, s.status().Clusters, 2)

	// A cluster that is gone leaves nothing behind.
	s.write(network("NAME-hub", "two", "destroy: true"))
	s.pushValue("three")
	s.windvane(3, "sync", "--wait")
	r.useOtherThan("NAME-hub")
	s.eventually("the hold", func() bool { return len(r.clusterStatus("NAME-hub").Held) > 0 })
	s.windvane(0, "approve", s.expand("NAME-hub"), r.clusterStatus("NAME-hub").Held[0].ID)
	s.eventually("the teardown", func() bool { return r.clusterStatus("NAME-hub").Phase == api.Destroyed })
	s.remove("clusters/network.yaml")
	s.push(nil)
	s.windvane(0, "sync", "--wait")
	r.awaitAll(1)
	assert.Empty(t, s.secretsIn(r.home, client.MatchingLabels{"tfstate": "true"}))
	assert.Len(t, s.secretsIn(r.home, client.MatchingLabels{"windvane.dev/store-topic": "cluster"}), 1)

	r.end(r.running[0], syscall.SIGTERM)
	r.awaitAll(1)
	r.end(r.running[0], syscall.SIGTERM)
	var leases coordinationv1.LeaseList
	require.NoError(t, admin.List(t.Context(), &leases, client.InNamespace(r.home)))
	assert.Empty(t, leases.Items, "a replica that stops hands its Leases back")
}

func TestATrailerWaitsForAPromotionOnAnyReplica(t *testing.T) {
	s := newScenario(t)
	const follow = `follow: {tag: "release-*"}`
	s.write(twoClusters(follow))
	s.push(files{"clusters/cluster.yaml": cluster(follow), "clusters/shop.yaml": everywhere("shop", "wait: false"), "apps/shop/volume.yaml": volumeClaim})
	s.pushTag("release-1")
	r := s.replicate(2)
	r.awaitAll(2)

	s.remove("apps/shop/volume.yaml")
	var plan api.Plan
	require.NoError(t, json.Unmarshal([]byte(s.windvane(0, "plan", "-o", "json")), &plan))
	s.approveByTrailer(api.Hold{ID: plan.Units[0].HoldID}, api.Hold{ID: plan.Units[1].HoldID})
	s.windvane(0, "sync", "--wait")
	s.pushTag("release-2")
	r.use(r.running[0])
	s.windvane(0, "sync", "--wait", "--revision", s.git("rev-parse", "HEAD"))
}

func TestReplicasRefuseWhatCannotWork(t *testing.T) {
	s := newScenario(t)
	s.push(shop())
	s.once(api.Ready)
	run := func(args ...string) string {
		return s.windvane(1, slices.Concat([]string{"run", "--repo", s.repo, "--state-dir", filepath.Join(s.dir, "empty"), "--listen", "127.0.0.1:0"}, args)...)
	}
	home := inHome(s.newHome("home"))

	assert.Contains(t, run(append(home, "--state-dir", s.state)...), "Move it with `windvane backup`")
	assert.Contains(t, run(append(home, "--once")...), "--once needs the store to itself")
	assert.Contains(t, run(append(home, "--lease-duration", "10s")...), "must be longer than --lease-renew-deadline")
	assert.Contains(t, run("--store-namespace", "x"), "are for --store kubernetes")
	assert.Contains(t, run("--store", "kubernetes", "--store-context", "envtst"), `no context "envtst"`)
	assert.Contains(t, run(inHome("not-there")...), `namespaces "not-there" not found`)
	s.setenv("SOPS_AGE_KEY_FILE", "")
	assert.Contains(t, run(home...), "Set SOPS_AGE_KEY_FILE")
}
