package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/render/spec"
)

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [DIR] --cluster NAME",
		Short: "Print a cluster's objects as YAML, with secrets masked",
		Args:  cobra.MaximumNArgs(1),
	}
	name := cmd.Flags().String("cluster", "", "the cluster")
	app := cmd.Flags().String("app", "", "this app alone")
	_ = cmd.MarkFlagRequired("cluster") // the flag exists
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		fleet, err := renderFolder(cmd, args)
		if err != nil {
			return err
		}
		problems := fleet.Loose
		units, unknown := pickApps(fleet, *name, *app)
		if cluster := fleet.Cluster(*name); cluster != nil {
			problems = slices.Concat(problems, cluster.Problems)
		}
		for _, unit := range units {
			problems = slices.Concat(problems, unit.Problems)
		}
		// A problem may be why a name is unknown.
		if err := reportProblems(cmd, problems); err != nil {
			return err
		}
		if unknown != nil {
			return unknown
		}
		for _, unit := range units {
			if unit.App == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: app %s is left out: it cannot be rendered without its secrets and its stacks' outputs\n", unit.ID.Name)
				continue
			}
			text, err := kube.Show(unit.App.Objects, unit.Secrets)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprint(cmd.OutOrStdout(), text); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func pickApps(fleet *spec.Fleet, name, app string) (picked []*spec.Unit, err error) {
	var known []string
	cluster := fleet.Cluster(name)
	if cluster == nil {
		for _, cluster := range fleet.Clusters {
			known = append(known, cluster.Name)
		}
		return nil, fmt.Errorf("unknown cluster %q%s", name, spec.Suggest(name, known))
	}
	for _, unit := range cluster.Units {
		if unit.ID.Kind != spec.KindApp {
			continue
		}
		if known = append(known, unit.ID.Name); app == "" || app == unit.ID.Name {
			picked = append(picked, unit)
		}
	}
	if app != "" && picked == nil {
		return nil, fmt.Errorf("cluster %s has no app %q%s", name, app, spec.Suggest(app, known))
	}
	return picked, nil
}
