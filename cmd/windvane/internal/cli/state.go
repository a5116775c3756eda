package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/apply"
	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/reconcile/api"
)

const stateUsage = `  list                 the address of each resource and data source
  rm ADDRESS...        forget resources, and leave them in place
  mv FROM TO           give a resource or a module another address
  import ADDRESS ID    take in something that exists
  pull                 print the state as JSON, with its secrets in plaintext
  push FILE            replace the state with a file, or with - standard input`

func stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state CLUSTER STACK OPERATION [ARGUMENT...]",
		Short: "Read or repair the OpenTofu state of a stack",
		Long: "Read or repair the OpenTofu state of a stack. It waits for the stack's lock, and needs WINDVANE_API_TOKEN.\n" +
			"In place of STACK, pool/POOL, network/PROVIDER/REGION and dns/NAME are the states of a built cluster.\n" +
			"OPERATION is one of these:\n\n" + stateUsage,
	}
	var request api.StateRequest
	serverFlags(cmd)
	byFlag(cmd, &request.By)
	cmd.Flags().BoolVar(&request.Force, "force", false, "push a state that is older than the stack's, or unrelated to it")
	cmd.Flags().BoolVar(&request.Previous, "previous", false, "pull the state from before the last apply or edit")
	format := outputFlag(cmd)
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		if err := readStateArguments(cmd, &request, args[2], args[3:]); err != nil {
			return err
		}
		result, err := client.State(cmd.Context(), args[0], args[1], request)
		switch p := printer(cmd, cmd.OutOrStdout()); {
		case err != nil:
			return err
		case request.Operation == api.StatePull:
			return printJSON(cmd, result.State)
		case *format == "json":
			return printJSON(cmd, result)
		case request.Operation == api.StateList:
			p.Lines("", terminal.Plain, strings.Join(result.Addresses, "\n"))
		default:
			for _, step := range result.Steps {
				sign := "+ "
				if step.Action == apply.Forget {
					sign = "- "
				}
				p.Lines("", terminal.Plain, sign+step.Address)
			}
			p.Line("The state is saved, and the stack is planned again.")
		}
		return nil
	})
	return cmd
}

func readStateArguments(cmd *cobra.Command, request *api.StateRequest, operation string, args []string) error {
	switch request.Operation, request.Addresses = api.StateOperation(operation), args; {
	case request.Operation == api.StateImport && len(args) == 2:
		request.Addresses, request.ID = args[:1], args[1]
	case request.Operation == api.StatePush && len(args) == 1:
		content, err := readInput(cmd, args[0])
		if err != nil {
			return err
		}
		if request.State = toUTF8(content); !json.Valid(request.State) {
			return fmt.Errorf("%s is not JSON. Give it a state as `pull` prints one", args[0])
		}
		request.Addresses = nil
	}
	if request.Check() != nil {
		return errors.New("after CLUSTER and STACK comes one of these. --force goes with push, and --previous with pull:\n" + stateUsage)
	}
	return nil
}
