package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/cmd/windvane/internal/archive"
	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile"
	"github.com/windvane-dev/windvane/reconcile/api"
)

type planRequest struct {
	environment reconcile.Environment
	dir         string
	cluster     string
}

func planCommand() *cobra.Command {
	var request planRequest
	cmd := &cobra.Command{
		Use:   "plan [DIR]",
		Short: "Show what a folder would change, in all layers",
		Long: "Show what a folder would change if it were pushed, and promoted to every cluster.\n\n" +
			"The folder, without what Git ignores, goes to the daemon at --server. That needs WINDVANE_API_TOKEN.\n" +
			"Where no daemon runs, or with --state-dir or --store and no --server, it is planned here: from that\n" +
			"store, or else as for a first run. Only then do the flags for OpenTofu and the network count.\n\n" +
			"It exits with 1 if any part cannot be planned.",
	}
	flags := cmd.Flags()
	serverFlags(cmd)
	environmentFlags(cmd, &request.environment)
	flags.StringVar(&request.cluster, "cluster", "", "only the cluster of this `NAME`")
	exit := flags.Bool("exit-code", false, "exit with 2 if there are changes")
	format := outputFlag(cmd, "markdown")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.dir, err = folder(args); err != nil {
			return err
		}
		plan, err := request.make(cmd)
		switch {
		case err != nil:
		case *format == "json":
			err = printJSON(cmd, plan)
		case *format == "markdown":
			printer(cmd, cmd.OutOrStdout()).Lines("", terminal.Plain, reconcile.PlanMarkdown(plan))
		default:
			printPlan(printer(cmd, cmd.OutOrStdout()), plan)
		}
		if err == nil && plan.Failed() {
			return exitFailed
		} else if err == nil && *exit && plan.Changes() {
			return exitChanges
		}
		return err
	}
	return cmd
}

func (r planRequest) make(cmd *cobra.Command) (api.Plan, error) {
	client, err := daemonClient(cmd)
	if err != nil {
		return api.Plan{}, err
	}
	switch server := cmd.Flags().Changed("server"); {
	case server && !namesStore(cmd):
		return r.byDaemon(cmd, client)
	case server || !namesStore(cmd):
		if _, err := client.Status(cmd.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
			return r.byDaemon(cmd, client)
		}
	}
	plan, err := r.here(cmd)
	if errors.Is(err, store.ErrInUse) {
		return r.byDaemon(cmd, client)
	}
	return plan, err
}

func (r planRequest) byDaemon(cmd *cobra.Command, client api.Client) (api.Plan, error) {
	packed, err := archive.Pack(r.dir)
	if err != nil {
		return api.Plan{}, err
	}
	plan, err := client.Plan(cmd.Context(), bytes.NewReader(packed), r.cluster)
	return plan, explainUnreachable(err)
}

func (r planRequest) here(cmd *cobra.Command) (plan api.Plan, err error) {
	if err := findStore(cmd, &r.environment); err != nil {
		return plan, err
	}
	if err := readAccess(cmd, &r.environment.Repo); err != nil {
		return plan, err
	}
	if r.environment.Home == nil && !store.Exists(r.environment.StateDir) {
		fmt.Fprintf(cmd.ErrOrStderr(), "No daemon runs and %s has no state, so this is the plan of a first run.\n", r.environment.StateDir)
		r.environment.StateDir = ""
	}
	return reconcile.Preview(cmd.Context(), r.environment, os.DirFS(r.dir), r.cluster)
}

func printPlan(p *terminal.Printer, plan api.Plan) {
	p.Lines("", terminal.Red, strings.Join(plan.Problems, "\n"))
	for _, unit := range plan.Units {
		p.Line(p.Paint(terminal.Bold, unit.Cluster+" "+unit.Unit))
		p.Lines("  ", terminal.Red, unit.Error)
		p.Lines("  ", terminal.Faint, unit.Note)
		for _, warning := range unit.Warnings {
			p.Lines("  ", terminal.Yellow, "warning: "+warning)
		}
		for _, step := range unit.Steps {
			printStep(p, "  ", step)
		}
		if unit.HoldID != "" {
			p.Lines("  ", terminal.Yellow, "It waits for approval. To give it with the commit, add the trailer `Windvane-Approve: "+unit.HoldID+"`.")
		}
		p.Line()
	}
	p.Lines("", terminal.Bold, plan.Summary())
}

func printStep(p *terminal.Printer, indent string, step apply.Step) {
	styles := map[apply.Action]terminal.Style{apply.Create: terminal.Green, apply.Update: terminal.Yellow, apply.Replace: terminal.Red, apply.Delete: terminal.Red}
	line := []string{indent, p.Paint(styles[step.Action], string(step.Action)+" "+step.Address)}
	if step.Destructive {
		line = append(line, p.Paint(terminal.Red, " (destructive)"))
	}
	if step.Reason != "" {
		line = append(line, p.Paint(terminal.Plain, ": "+step.Reason))
	}
	p.Line(line...)
	for text := range strings.Lines(step.Diff) {
		p.Lines(indent+"    ", map[byte]terminal.Style{'+': terminal.Green, '-': terminal.Red, ' ': terminal.Faint}[text[0]], text)
	}
}
