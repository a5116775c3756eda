package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs CLUSTER",
		Short: "Show the logs of a cluster's stacks, machines and apps",
		Long:  "Show what has been done to a cluster's stacks and machines, and the releases, repairs and hook output of its apps.\nThe newest entry is last.",
	}
	serverFlags(cmd)
	unit := unitFlags(cmd)
	format := outputFlag(cmd)
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		entries, err := client.Logs(cmd.Context(), args[0], unit())
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd, entries)
		}
		p := printer(cmd, cmd.OutOrStdout())
		for _, entry := range entries {
			first, rest, _ := strings.Cut(entry.Message, "\n")
			p.Line(p.Paint(terminal.Faint, entry.Time.Format(time.RFC3339)), " ", p.Paint(terminal.Bold, entry.Unit), " ", p.Paint(terminal.Plain, first))
			p.Lines("    ", terminal.Plain, rest)
		}
		return nil
	})
	return cmd
}
