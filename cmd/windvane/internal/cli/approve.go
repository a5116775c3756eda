package cli

import (
	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve CLUSTER ID",
		Short: "Release the steps that are held under an ID",
		Long:  "Release the steps that are held under an ID, which `windvane status` shows. It needs WINDVANE_API_TOKEN.",
	}
	var approval api.Approval
	serverFlags(cmd)
	byFlag(cmd, &approval.By)
	format := outputFlag(cmd)
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		approval.ID = args[1]
		hold, err := client.Approve(cmd.Context(), args[0], approval)
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd, hold)
		}
		p := printer(cmd, cmd.OutOrStdout())
		p.Lines("", terminal.Plain, "Approved in "+args[0]+" "+hold.Unit+":")
		for _, step := range hold.Steps {
			step.Diff = ""
			printStep(p, "  ", step)
		}
		return nil
	})
	return cmd
}
