package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

// actionCommands are what an operator does outside Git. They differ only in their words.
func actionCommands() []*cobra.Command {
	return []*cobra.Command{
		actionCommand(api.ActionPause, "Change nothing in a cluster or an app, and repair no drift, until it is resumed"),
		actionCommand(api.ActionResume, "End a pause or a rollback, and go back to what Git says"),
		actionCommand(api.ActionRollback, "Take an app, or those of a cluster's last change, back to the last good release, and pause"),
		actionCommand(api.ActionRestart, "Replace the pods of an app's workloads"),
	}
}

func actionCommand(action api.Action, short string) *cobra.Command {
	cmd := &cobra.Command{Use: string(action) + " CLUSTER", Short: short, Long: short + ".\n\nIt works while Git is down, and needs WINDVANE_API_TOKEN."}
	var command api.Command
	serverFlags(cmd)
	byFlag(cmd, &command.By)
	format := outputFlag(cmd)
	cmd.Flags().StringVar(&command.App, "app", "", "the `NAME` of the app, in place of the whole cluster")
	switch action {
	case api.ActionPause:
		cmd.Flags().StringVar(&command.For, "for", "", "end the pause after a `duration`, such as 2h")
	case api.ActionRestart:
		cmd.Use, cmd.Flag("app").Usage = cmd.Use+" --app NAME", "the `NAME` of the app"
		_ = cmd.MarkFlagRequired("app") // the flag exists
	}
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		receipt, err := client.Do(cmd.Context(), action, args[0], command)
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd, receipt)
		}
		printer(cmd, cmd.OutOrStdout()).Lines("", terminal.Plain, strings.Join(receipt.Messages, "\n"))
		return nil
	})
	return cmd
}
