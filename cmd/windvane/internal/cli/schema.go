package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/render/spec"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the definitions' JSON Schema, for editors",
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := spec.Schema()
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", schema)
			}
			return err
		},
	}
}
