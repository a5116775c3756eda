package reconcile

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/reconcile/internal/chore"
	"github.com/windvane-dev/windvane/reconcile/internal/markdown"
)

const (
	// settleTime lets a quick change reach Git, the forge and a chat as one.
	settleTime      = 500 * time.Millisecond
	lastPushTimeout = 20 * time.Second
)

// statusBranch is the branch that status is committed to.
type statusBranch struct {
	changed chore.Bell
	stale   atomic.Bool

	mu     sync.Mutex
	mirror *gitsource.Mirror
	pushed map[string][]byte
}

// forget is for a branch that another replica may have pushed to.
func (b *statusBranch) forget() { b.stale.Store(true) }

func (r *Reconciler) publish(ctx context.Context) error {
	b, status := r.branch, r.Status()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stale.Swap(false) {
		b.pushed = nil
	}
	files, err := statusFiles(status)
	if err != nil || status.Revision == "" || maps.EqualFunc(files, b.pushed, bytes.Equal) {
		return err
	}
	err = b.mirror.Publish(ctx, files, statusMessage(status))
	if r.metrics.CountGit("push", err); err == nil {
		b.pushed = files
	}
	return err
}

func statusFiles(status api.Status) (map[string][]byte, error) {
	files := map[string][]byte{}
	readme := bytes.NewBufferString("# Status\n\nWindvane writes this branch. A push to it changes nothing.\n\n" +
		"| Cluster | Phase | Tried | Applied | Message |\n| --- | --- | --- | --- | --- |\n")
	for _, cluster := range status.Clusters {
		var text bytes.Buffer
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := encoder.Encode(cluster); err != nil {
			return nil, err
		}
		files["status/"+cluster.Name+".yaml"] = text.Bytes()
		fmt.Fprintf(readme, "| [%s](status/%[1]s.yaml) | %s | %.8s | %.8s | %s |\n",
			cluster.Name, cluster.Phase, cluster.Revision, cluster.AppliedRevision, cell(cluster.Message))
	}
	for _, cluster := range status.Clusters {
		readme.WriteString(machinesSection(cluster))
	}
	if len(status.Problems) > 0 {
		fmt.Fprintf(readme, "\n## Problems in %.8s\n\n%s", status.Revision, markdown.Block("", strings.Join(status.Problems, "\n")))
	}
	files["README.md"] = readme.Bytes()
	if len(status.Clusters) == 0 {
		// Only a folder that is written replaces the one before it.
		files["status/.keep"] = nil
	}
	return files, nil
}

func machinesSection(cluster api.Cluster) string {
	if cluster.Machines == nil {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n## Machines of %s\n\n%s", cluster.Name, cluster.Machines.Phase)
	if version := cluster.Machines.Version; version != "" {
		text.WriteString(", with Kubernetes " + markdown.Code(version))
	}
	text.WriteString(".\n")
	if len(cluster.Nodes) > 0 {
		text.WriteString("\n| Node | Phase | Pool | Role | Address | Version | Message |\n| --- | --- | --- | --- | --- | --- | --- |\n")
	}
	for _, name := range slices.Sorted(maps.Keys(cluster.Nodes)) {
		node := cluster.Nodes[name]
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s | %s | %s |\n",
			cell(name), node.Phase, cell(node.Pool), node.Role, cell(node.Address), cell(node.Version), cell(node.Message))
	}
	return text.String()
}

// cell quotes the first line of some text for a table.
func cell(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return markdown.Cell(markdown.Code(line))
}

// statusMessage asks CI to skip the commit, which has nothing to build.
func statusMessage(status api.Status) string {
	text := fmt.Sprintf("Status at %.8s [skip ci]\n\n", status.Revision)
	for _, cluster := range status.Clusters {
		text += fmt.Sprintf("%s: %s\n", cluster.Name, cluster.Phase)
	}
	return text
}
