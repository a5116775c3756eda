package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/render"
	"github.com/windvane-dev/windvane/render/fetch"
	"github.com/windvane-dev/windvane/render/spec"
)

// cacheLife is how long the user's cache keeps a source that is not used.
const cacheLife = 30 * 24 * time.Hour

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Check a cluster repo, with no cluster",
		Long:  "Check a cluster repo, with no cluster. Without the key to the secrets, or without the network, it checks all that it can.",
	}
	renderFolder := folderRenderer(cmd, render.Options{NetworkOptional: true})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		fleet, err := renderFolder(args)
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
		clusters := count(len(fleet.Clusters), "cluster")
		if built := units[spec.KindMachines]; built > 0 {
			clusters += fmt.Sprintf(" (%d built on machines)", built)
		}
		printer(cmd, cmd.OutOrStdout()).Lines("", terminal.Green,
			"Valid: "+clusters+", with "+count(units[spec.KindStack], "stack")+" and "+count(units[spec.KindApp], "app")+".")
		return nil
	}
	return cmd
}

// folderRenderer returns a function that renders a command's folder with no state,
// and prints the warnings. Someone who has named a key means it to be the right one.
func folderRenderer(cmd *cobra.Command, options render.Options) func(args []string) (*spec.Fleet, error) {
	var access gitsource.Options
	accessFlags(cmd, &access)
	return func(args []string) (*spec.Fleet, error) {
		dir, err := folder(args)
		if err != nil {
			return nil, err
		}
		options.KeyOptional, options.Draft = os.Getenv("SOPS_AGE_KEY")+os.Getenv("SOPS_AGE_KEY_FILE") == "", true
		if options.Keyring, err = loadKeyring(); err != nil {
			return nil, err
		}
		if err := readAccess(cmd, &access); err != nil {
			return nil, err
		}
		cache, _ := os.UserCacheDir() // without one, the cache is under the working directory
		fetcher, err := fetch.New(filepath.Join(cmp.Or(cache, ".cache"), "windvane", "sources"), access)
		if err != nil {
			return nil, err
		}
		renderer, known := render.New(options), render.Known{Sources: map[spec.Source]spec.Fetched{}}
		fleet := renderer.Render(os.DirFS(dir), known)
		for fetcher.Missing(cmd.Context(), fleet.Sources, known.Sources) {
			fleet = renderer.Render(os.DirFS(dir), known)
		}
		fetcher.Sweep(known.Sources, cacheLife)
		for _, warning := range fleet.Warnings.Lines() {
			printer(cmd, cmd.ErrOrStderr()).Lines("", terminal.Yellow, "warning: "+warning)
		}
		return fleet, nil
	}
}

func reportProblems(cmd *cobra.Command, problems spec.Problems) error {
	lines := problems.Lines()
	if len(lines) == 0 {
		return nil
	}
	p := printer(cmd, cmd.ErrOrStderr())
	p.Lines("", terminal.Plain, strings.Join(lines, "\n"))
	p.Lines("", terminal.Red, count(len(lines), "problem")+".")
	return exitFailed
}
