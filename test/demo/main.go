// Demo runs Windvane on a copy of example-repo, against a real control plane.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/test/internal/bed"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// demo does each step only while none has failed.
type demo struct {
	ctx       context.Context
	dir, repo string
	variables []string
	client    api.Client
	err       error
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "windvane-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	say("Starting etcd, kube-apiserver and kube-controller-manager.")
	fmt.Println("This control plane has no nodes, so no container runs. A stand-in for the kubelet\nreports pods as running and Jobs as done.")
	plane, err := bed.StartControlPlane(filepath.Join(dir, "plane"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()

	kubelet, err := plane.StartKubelet("shop-prod", "shop-staging")
	if err != nil {
		return err
	}
	defer kubelet.Stop()

	binDir := filepath.Join(bed.Root(), "bin")
	d := &demo{ctx: ctx, dir: dir, repo: filepath.Join(dir, "repo"), client: api.Client{Token: rand.Text()}}
	d.variables = []string{
		"KUBECONFIG=" + plane.Kubeconfig, "WINDVANE_API_TOKEN=" + d.client.Token,
		"SOPS_AGE_KEY_FILE=" + filepath.Join(bed.Root(), "test", "demo", "example.agekey"),
	}
	say("Copying example-repo to a new Git repo, and starting the daemon on it.")
	d.setUp()
	if d.err != nil {
		return d.err
	}
	daemon, err := bed.StartDaemon(filepath.Join(binDir, "windvane"), dir, filepath.Join(dir, "windvane.log"), bed.Env(dir, d.variables...),
		"--repo", filepath.Join(dir, "origin.git"), "--state-dir", filepath.Join(dir, "state"), "--interval", "1s")
	if err != nil {
		return err
	}
	defer func() { _ = daemon.Stop(syscall.SIGTERM) }()
	d.client.Server, d.variables = daemon.URL, append(d.variables, "WINDVANE_SERVER="+daemon.URL)

	if d.tour(); d.err != nil {
		failure := d.err
		d.err = nil
		d.show("windvane", "status")
		d.show("kubectl", "get", "deployments,statefulsets,jobs,pods,events", "--all-namespaces")
		return fmt.Errorf("%w\n\nThe daemon's log:\n%s", failure, daemon.Log())
	}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return d.stayUp(binDir, daemon)
	}
	say("Done. On a terminal, the demo stays up for you to try things.")
	return nil
}

func say(text string) { fmt.Printf("\n== %s\n", text) }

func (d *demo) say(text string) {
	if d.err == nil {
		say(text)
	}
}

func (d *demo) run(name string, args ...string) (out string) {
	if name == "windvane" {
		name = filepath.Join(bed.Root(), "bin", name)
	}
	if d.err == nil {
		out, d.err = bed.Run(d.repo, bed.Env(d.dir, d.variables...), name, args...)
	}
	return out
}

func (d *demo) show(name string, args ...string) {
	if out := d.run(name, args...); d.err == nil {
		fmt.Printf("\n$ %s %s\n%s\n", name, strings.Join(args, " "), strings.TrimRight(out, "\n"))
	}
}

func (d *demo) await(what string, done func() bool) {
	for deadline := time.Now().Add(3 * time.Minute); d.err == nil && !done(); time.Sleep(50 * time.Millisecond) {
		if d.err = errors.Join(d.err, d.ctx.Err()); time.Now().After(deadline) {
			d.err = errors.New("gave up waiting for " + what)
		}
	}
}

func (d *demo) setUp() {
	d.err = os.CopyFS(d.repo, os.DirFS(filepath.Join(bed.Root(), "example-repo")))
	d.run("kubectl", "config", "rename-context", "envtest", "demo")
	d.run("git", "init", "--bare", "--initial-branch=main", "../origin.git")
	d.run("git", "init", "--initial-branch=main")
	d.run("git", "remote", "add", "origin", "../origin.git")
	d.run("git", "add", ".")
	d.run("git", "commit", "--message", "Start the cluster repo")
	d.run("git", "push", "--set-upstream", "origin", "main")
}

func (d *demo) awaitReady() string {
	head := strings.TrimSpace(d.run("git", "rev-parse", "HEAD"))
	d.await("every cluster to be Ready", func() bool {
		status, err := d.client.Status(d.ctx)
		return err == nil && len(status.Clusters) > 0 && !slices.ContainsFunc(status.Clusters, func(c api.Cluster) bool { return c.AppliedRevision != head })
	})
	return head
}

func (d *demo) tour() {
	settings := []string{"get", "configmap", "settings", "--namespace=shop-prod", "--output=jsonpath={.data}"}
	d.awaitReady()
	d.show("windvane", "status")
	d.show("kubectl", "get", "deployments,statefulsets,secrets", "--all-namespaces", "--selector=windvane.dev/managed")
	d.show("kubectl", settings...)

	d.say("Changing prod's domain, which goes through its OpenTofu stack into the shop's settings.")
	file := filepath.Join(d.repo, "clusters", "prod.yaml")
	text, err := os.ReadFile(file)
	d.err = errors.Join(d.err, err, os.WriteFile(file, []byte(strings.Replace(string(text), "domain: example.com", "domain: example.org", 1)), 0o600))
	d.show("windvane", "plan")
	d.show("git", "commit", "--quiet", "--all", "--message=Move")
	d.show("git", "push", "--quiet")
	head := d.awaitReady()
	d.show("kubectl", settings...)
	if !strings.Contains(d.run("kubectl", settings...), "shop.example.org") && d.err == nil {
		d.err = errors.New("the change did not arrive")
	}

	d.show("windvane", "logs", "prod", "--app", "shop")

	d.say("The change has arrived, and its status has come back to Git.")
	d.await("the status branch", func() bool {
		text, _ := bed.Run(filepath.Join(d.dir, "origin.git"), bed.Env(d.dir), "git", "show", "windvane/status:status/prod.yaml")
		return strings.Contains(text, "appliedRevision: "+head)
	})
	d.run("git", "fetch")
	d.show("git", "show", "origin/windvane/status:status/prod.yaml")
}

func (d *demo) stayUp(binDir string, daemon *bed.Daemon) error {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	script := fmt.Sprintf("export PATH=%s:%s:\"$PATH\"\ncd %s\n", quote(binDir), quote(bed.ToolsDir()), quote(d.repo))
	for _, variable := range d.variables {
		script += "export " + quote(variable) + "\n"
	}
	file := filepath.Join(d.dir, "env.sh")
	if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
		return err
	}
	say("The demo stays up until Ctrl-C. In another terminal:")
	fmt.Printf(`
  . %s

and try:

  - Edit a file, run "windvane plan", then commit and push.
  - Change the password with "sops edit secrets/shop.yaml". The plan does not show it.
  - Change the cidr in clusters/prod.yaml. That replaces a resource, so it is held
    until "windvane approve".
  - Misspell a field, and see "windvane validate" and "windvane status".
  - "kubectl delete configmap settings -n shop-prod". It is back at once.
  - Set the shop's tag to "missing" in clusters/apps.yaml. The stand-in cannot pull
    that, so the release is rolled back after its timeout.
  - Open %s, and sign in with the file's WINDVANE_API_TOKEN.
  - "curl %[2]s/metrics", or "tail -f %s".
`, file, daemon.URL, daemon.LogFile)
	<-d.ctx.Done()
	return nil
}
