package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/apply/kube"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/spec"
)

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [DIR] --cluster NAME",
		Short: "Print a cluster's objects as YAML, with secrets masked",
		Long: "Print the objects of a cluster's apps as YAML, with secrets masked. It needs no cluster, so a stack's\n" +
			"output is shown as (known after apply). An app that cannot be rendered here is left out, with a warning.",
	}
	pick := appPicker(cmd, render.Options{MaskChartValues: true})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		units, err := pick(args)
		if err != nil {
			return err
		}
		for _, unit := range units {
			if unit.App == nil || unit.App.Objects == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: app %s is left out: it cannot be rendered without its secrets, its sources, its stacks' outputs or its cluster\n", unit.ID.Name)
				continue
			}
			objects := slices.Clone(unit.App.Objects)
			for _, hook := range unit.App.Hooks {
				objects = append(objects, hook.Object)
			}
			text, err := kube.Show(objects, unit.Secrets)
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

// appPicker adds the flags that name a cluster's apps, and returns a function that
// renders them from a command's arguments.
func appPicker(cmd *cobra.Command, options render.Options) func(args []string) ([]*spec.Unit, error) {
	name := cmd.Flags().String("cluster", "", "the `NAME` of the cluster")
	app := cmd.Flags().String("app", "", "only the app of this `NAME`")
	_ = cmd.MarkFlagRequired("cluster") // the flag exists
	renderFolder := folderRenderer(cmd, options)
	return func(args []string) ([]*spec.Unit, error) {
		fleet, err := renderFolder(args)
		if err != nil {
			return nil, err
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
		return units, cmp.Or(reportProblems(cmd, problems), unknown)
	}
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
