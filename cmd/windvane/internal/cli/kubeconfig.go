package cli

import (
	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

func kubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig CLUSTER",
		Short: "Print a short-lived kubeconfig for a cluster that Windvane has built",
		Long: "Print a short-lived kubeconfig for a cluster that Windvane has built. It needs WINDVANE_API_TOKEN.\n\n" +
			"Its certificate cannot be revoked. History records who got it, and until when.",
	}
	var request api.KubeconfigRequest
	serverFlags(cmd)
	byFlag(cmd, &request.By)
	cmd.Flags().StringVar(&request.TTL, "ttl", "1h", "the `duration` for which it lasts, from 1m to 24h")
	format := outputFlag(cmd)
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		kubeconfig, err := client.Kubeconfig(cmd.Context(), args[0], request)
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd, kubeconfig)
		}
		printer(cmd, cmd.OutOrStdout()).Lines("", terminal.Plain, kubeconfig.Text)
		return nil
	})
	return cmd
}
