package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/render/spec"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "Show how a daemon's clusters stand",
		Long:  "Show how a daemon's clusters stand. It exits with 0 whatever their phase: for a verdict, use `windvane sync --wait`.",
	}
	serverFlags(cmd)
	format := outputFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing it as it changes; in JSON, each change is one line")
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		if *watch {
			return watchStatus(cmd, client, args, *format)
		}
		status, err := client.Status(cmd.Context())
		if err == nil {
			err = showStatus(cmd, status, args, *format)
		}
		return err
	})
	return cmd
}

// only keeps the cluster that args name, or else all.
func only(status api.Status, args []string) (api.Status, error) {
	var names []string
	status.Clusters = slices.DeleteFunc(status.Clusters, func(c api.Cluster) bool {
		names = append(names, c.Name)
		return len(args) > 0 && c.Name != args[0]
	})
	if len(args) > 0 && len(status.Clusters) == 0 && status.Revision != "" {
		return status, fmt.Errorf("unknown cluster %q%s", args[0], spec.Suggest(args[0], names))
	}
	return status, nil
}

func showStatus(cmd *cobra.Command, status api.Status, args []string, format string) error {
	status, err := only(status, args)
	if err != nil {
		return err
	}
	if format == "json" {
		return printJSON(cmd, status)
	}
	printStatus(printer(cmd, cmd.OutOrStdout()), status)
	return nil
}

func paintPhase(p *terminal.Printer, phase api.Phase) string {
	styles := map[api.Phase]terminal.Style{
		api.Ready: terminal.Green, api.Failed: terminal.Red, api.Progressing: terminal.Cyan, api.AwaitingApproval: terminal.Yellow, api.Orphaned: terminal.Yellow,
	}
	return p.Paint(styles[phase], fmt.Sprintf("%-*s", len(api.AwaitingApproval), phase))
}

func printStatus(p *terminal.Printer, status api.Status) {
	if status.Revision == "" {
		p.Line("No commit has been read yet.")
	}
	for _, problem := range append([]string{status.FetchError, status.PublishError, status.ForgeError, status.NotifyError, status.StoreError}, status.Problems...) {
		p.Lines("", terminal.Red, problem)
	}
	width := 0
	for _, cluster := range status.Clusters {
		width = max(width, len(cluster.Name))
		for name := range cluster.Units() {
			width = max(width, len(name)+2)
		}
	}
	for _, cluster := range status.Clusters {
		printCluster(p, cluster, width, status.Problems)
	}
}

func printCluster(p *terminal.Printer, cluster api.Cluster, width int, shown []string) {
	revisions := fmt.Sprintf("at %.8s", cluster.Revision)
	if cluster.Revision == "" {
		revisions = "at no commit yet"
	} else if cluster.Ref != "" {
		revisions += " (" + cluster.Ref + ")"
	}
	if cluster.Expedited != "" {
		revisions += fmt.Sprintf(", %.8s skips soak and windows", cluster.Expedited)
	}
	if cluster.AppliedRevision != cluster.Revision && cluster.AppliedRevision != "" {
		revisions += fmt.Sprintf(", last applied %.8s", cluster.AppliedRevision)
	}
	if cluster.Replica != "" {
		revisions += ", on " + cluster.Replica
	}
	p.Line(p.Paint(terminal.Bold, fmt.Sprintf("%-*s  ", width, cluster.Name)), paintPhase(p, cluster.Phase), "  ", p.Paint(terminal.Plain, revisions))
	// A cluster's message repeats those of its units, which follow.
	own := cluster.Message
	for name, unit := range cluster.Units() {
		own = strings.Replace(own, strings.TrimSuffix(name+": "+unit.Message, ": "), "", 1)
	}
	for line := range strings.SplitSeq(own, "\n") {
		if !slices.Contains(shown, line) {
			p.Lines("    ", terminal.Plain, line)
		}
	}

	for name, unit := range cluster.Units() {
		detail := ""
		if kind, short, _ := strings.Cut(name, "/"); kind == string(spec.KindStack) {
			detail = cmp.Or(cluster.Stacks[short].Progress, count(cluster.Stacks[short].Resources, "resource"))
		} else if app := cluster.Apps[short]; kind == string(spec.KindApp) {
			detail = cmp.Or(app.Progress, strings.TrimPrefix(app.Version+", "+count(app.Objects, "object"), ", "))
		} else if kind == string(spec.KindMachines) {
			detail = machinesDetail(cluster)
		}
		p.Line(p.Paint(terminal.Plain, fmt.Sprintf("  %-*s", width, name)), paintPhase(p, unit.Phase), "  ", p.Paint(terminal.Faint, detail))
		p.Lines("      ", terminal.Plain, unit.Message)
		if app, isApp := strings.CutPrefix(name, "app/"); isApp {
			printAppDetails(p, cluster.Apps[app])
		} else if name == string(spec.KindMachines) {
			printNodes(p, cluster.Nodes)
			if snapshots := cluster.Machines.Snapshots; len(snapshots) > 0 {
				p.Lines("      ", terminal.Faint, "snapshots: "+strings.Join(snapshots, " "))
			}
		}
		if i := slices.IndexFunc(cluster.Held, func(hold api.Hold) bool { return hold.Unit == name }); i >= 0 {
			for _, step := range cluster.Held[i].Steps {
				printStep(p, "      ", step)
			}
		}
	}
}

func printAppDetails(p *terminal.Printer, app api.App) {
	for _, source := range app.Sources {
		if source.Revision != source.Ref {
			p.Lines("      ", terminal.Faint, fmt.Sprintf("%s is at %.19s", strings.TrimSpace(source.URL+" "+source.Ref), source.Revision))
		}
	}
	for _, drift := range app.Drift {
		line := drift.Object + ": " + strings.ToLower(drift.State)
		if drift.By != "" {
			line += ", changed by " + drift.By
		}
		p.Lines("      ", terminal.Yellow, line)
	}
}
