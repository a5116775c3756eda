package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/secrets"
)

type image struct {
	Image string `json:"image"`
	// Mirror is what the cluster pulls, if that is something else.
	Mirror string `json:"mirror,omitempty"`
}

func imagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "images [DIR] --cluster NAME",
		Short: "List the images of a cluster's apps, to copy them to a mirror",
		Long: "List the images of a cluster's apps and their hooks. Where the Cluster has a mirror, each is followed by its name there.\n\n" +
			"JSON is a list of objects with `image`, and where there is one, `mirror`.",
	}
	pick := appPicker(cmd, render.Options{})
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		units, err := pick(args)
		if err != nil {
			return err
		}
		pulled := map[string]string{}
		for _, unit := range units {
			if unit.App == nil || unit.App.Images == nil {
				return fmt.Errorf("app %s cannot be rendered here, so the list would not be whole. See the warnings above, or list the others with --app", unit.ID.Name)
			}
			mask := secrets.NewMask(unit.Secrets)
			for name, mirrored := range unit.App.Images {
				pulled[mask.Text(name)] = mask.Text(mirrored)
			}
		}
		images := []image{}
		for _, name := range slices.Sorted(maps.Keys(pulled)) {
			if images = append(images, image{Image: name}); pulled[name] != name {
				images[len(images)-1].Mirror = pulled[name]
			}
		}
		if *format == "json" {
			return printJSON(cmd, images)
		}
		for _, each := range images {
			printer(cmd, cmd.OutOrStdout()).Lines("", terminal.Plain, strings.TrimSpace(each.Image+" "+each.Mirror))
		}
		return nil
	}
	return cmd
}
