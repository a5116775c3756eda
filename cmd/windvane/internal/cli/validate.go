package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

func validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Check a cluster repo, with no cluster",
		Long:  "Check a cluster repo, with no cluster. Without the key to the secrets, it checks all but their values.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			fleet, err := renderFolder(cmd, args)
			if err != nil {
				return err
			}
			if err := reportProblems(cmd, fleet.Problems()); err != nil {
				return err
			}
			units := map[spec.Kind]int{}
			for _, cluster := range fleet.Clusters {
				for _, unit := range cluster.Units {
					units[unit.ID.Kind]++
				}
			}
			printer(cmd, cmd.OutOrStdout()).Lines("", terminal.Green,
				"Valid: "+count(len(fleet.Clusters), "cluster")+", with "+count(units[spec.KindStack], "stack")+" and "+count(units[spec.KindApp], "app")+".")
			return nil
		},
	}
}

// renderFolder renders with no state, and prints the warnings. Someone who has
// named a key means it to be the right one.
func renderFolder(cmd *cobra.Command, args []string) (*spec.Fleet, error) {
	dir, err := folder(args)
	if err != nil {
		return nil, err
	}
	options := render.Options{KeyOptional: os.Getenv("SOPS_AGE_KEY")+os.Getenv("SOPS_AGE_KEY_FILE") == ""}
	if options.Keyring, err = loadKeyring(); err != nil {
		return nil, err
	}
	fleet := render.New(options).Render(os.DirFS(dir), render.Known{})
	for _, warning := range fleet.Warnings.Lines() {
		printer(cmd, cmd.ErrOrStderr()).Lines("", terminal.Yellow, "warning: "+warning)
	}
	return fleet, nil
}

func reportProblems(cmd *cobra.Command, problems spec.Problems) error {
	lines := problems.Lines()
	if len(lines) == 0 {
		return nil
	}
	p := printer(cmd, cmd.ErrOrStderr())
	p.Lines("", terminal.Plain, strings.Join(lines, "\n"))
	p.Lines("", terminal.Red, count(len(lines), "problem")+".")
	return exitCode(1)
}
