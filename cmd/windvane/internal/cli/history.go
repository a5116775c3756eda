package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history CLUSTER [ID]",
		Short: "Show what was applied, held and approved, and by whom",
		Long: "Show what was applied, held and approved, and by whom. With an entry's ID, show its diffs and its log.\n\n" +
			"As text, the newest entry is last. JSON is always a list, with the newest first.",
	}
	var query api.HistoryQuery
	serverFlags(cmd)
	unit := unitFlags(cmd)
	cmd.Flags().IntVar(&query.Limit, "limit", 20, "how many entries to show")
	cmd.Flags().IntVar(&query.Before, "before", 0, "only the entries before this `ID`")
	format := outputFlag(cmd)
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		if query.Limit < 1 || query.Before < 0 {
			return errors.New("--limit and --before count from 1")
		}
		id := 0
		if query.Unit = unit(); len(args) > 1 {
			if id, _ = strconv.Atoi(args[1]); id <= 0 {
				return fmt.Errorf("%q is not the ID of an entry. `windvane history %s` lists them", args[1], args[0])
			}
			query.Before, query.Limit = id+1, 1
		}
		entries, err := client.History(cmd.Context(), args[0], query)
		switch {
		case err != nil:
			return err
		case id > 0 && (len(entries) == 0 || entries[0].ID != id):
			return fmt.Errorf("the history of %s has no entry %d. `windvane history %[1]s` lists those that are kept", args[0], id)
		case *format == "json":
			return printJSON(cmd, entries)
		case len(entries) == 0:
			// A unit that has left the repo still has its history, so the daemon takes any name.
			printer(cmd, cmd.ErrOrStderr()).Lines("", terminal.Plain, "The history of "+strings.TrimSpace(args[0]+" "+query.Unit)+" has no such entries.")
		}
		p := printer(cmd, cmd.OutOrStdout())
		for _, entry := range slices.Backward(entries) {
			printEntry(p, entry, id > 0)
		}
		return nil
	})
	return cmd
}

func printEntry(p *terminal.Printer, entry api.HistoryEntry, inFull bool) {
	styles := map[api.HistoryEvent]terminal.Style{
		api.HistoryApplied: terminal.Green, api.HistoryFailed: terminal.Red, api.HistoryHeld: terminal.Yellow, api.HistoryApproved: terminal.Cyan,
	}
	var facts []string
	if entry.By != "" {
		facts = append(facts, "by "+entry.By)
	}
	if len(entry.Steps) > 0 {
		facts = append(facts, count(len(entry.Steps), "step"))
	}
	if entry.HoldID != "" {
		facts = append(facts, "hold "+entry.HoldID)
	}
	if entry.Seconds > 0 {
		facts = append(facts, fmt.Sprintf("%.1fs", entry.Seconds))
	}
	p.Line(p.Paint(terminal.Faint, fmt.Sprintf("%4d  %s  %-8.8s  ", entry.ID, entry.Time.Format(time.RFC3339), entry.Revision)),
		p.Paint(styles[entry.Event], fmt.Sprintf("%-11s ", entry.Event)), p.Paint(terminal.Bold, cmp.Or(entry.Unit, "cluster")), "  ", p.Paint(terminal.Plain, strings.Join(facts, ", ")))
	if first, _, _ := strings.Cut(entry.Message, "\n"); !inFull {
		p.Lines("      ", terminal.Plain, first)
		return
	}
	p.Lines("      ", terminal.Plain, entry.Message)
	for _, step := range entry.Steps {
		printStep(p, "      ", step)
	}
	p.Lines("      ", terminal.Faint, strings.Join(entry.Log, "\n"))
}

// unitFlags returns what gives the name of the unit that they pick, or "".
func unitFlags(cmd *cobra.Command) func() string {
	app, stack := cmd.Flags().String("app", "", "only the app of this `NAME`"), cmd.Flags().String("stack", "", "only the stack of this `NAME`")
	machines := cmd.Flags().Bool("machines", false, "only the machines of a built cluster")
	cmd.PreRunE = func(*cobra.Command, []string) error { return atMostOne(cmd, "app", "stack", "machines") }
	return func() string {
		switch {
		case *app != "":
			return "app/" + *app
		case *stack != "":
			return "stack/" + *stack
		case *machines:
			return "machines"
		}
		return ""
	}
}
