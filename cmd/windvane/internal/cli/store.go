package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/apply/kubeclient"
	"github.com/windvane-dev/windvane/reconcile"
)

func storeFlags(cmd *cobra.Command, environment *reconcile.Environment) {
	flags := cmd.Flags()
	home, _ := os.UserHomeDir() // without one, the default is under the working directory
	stateHome := cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	flags.StringVar(&environment.StateDir, "state-dir", filepath.Join(stateHome, "windvane"), "the `DIR` for the store, OpenTofu state and caches")
	choiceFlag(cmd, flags, "store", "", "where the store and OpenTofu state are: in the state dir, or in Secrets for replicas", "dir", "kubernetes")
	flags.String("store-context", "", "the `NAME` of the kubeconfig context for --store kubernetes (default the pod's service account, or else the current one)")
	flags.String("store-namespace", "", "the `NAMESPACE` for --store kubernetes (default the pod's, or the context's)")
}

// environmentFlags are for the commands that plan.
func environmentFlags(cmd *cobra.Command, environment *reconcile.Environment) {
	flags := cmd.Flags()
	storeFlags(cmd, environment)
	accessFlags(cmd, &environment.Repo)
	flags.StringVar(&environment.SnapshotDir, "snapshot-dir", "", "the `DIR` for snapshots of built clusters' etcd (default snapshots in the state dir)")
	flags.StringVar(&environment.Tofu, "tofu", "", "the `PROGRAM` for stacks (default tofu, or else terraform)")
	flags.StringSliceVar(&environment.PassEnv, "pass-env", nil, "`NAMES` of variables to let through to OpenTofu")
	flags.StringSliceVar(&environment.AllowExec, "allow-exec", nil, "`COMMANDS` that a kubeconfig from the repo may run")
}

// findStore adds to [storeFlags] the way to the store, and the keys to it.
func findStore(cmd *cobra.Command, environment *reconcile.Environment) (err error) {
	if environment.Keyring, err = loadKeyring(); err != nil {
		return err
	}
	context, namespace := cmd.Flag("store-context").Value.String(), cmd.Flag("store-namespace").Value.String()
	if cmd.Flag("store").Value.String() == "dir" {
		if context+namespace != "" {
			return errors.New("--store-context and --store-namespace are for --store kubernetes. Add that")
		}
		return nil
	}
	home, err := kubeclient.FindHome(context, namespace, environment.StateDir)
	if err != nil {
		return fmt.Errorf("--store kubernetes: %w", err)
	}
	environment.Home = &home
	return nil
}

// namesStore reports whether one of [storeFlags] was given.
func namesStore(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"state-dir", "store", "store-context", "store-namespace"}, cmd.Flags().Changed)
}
