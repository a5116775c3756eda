package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/apply/store"
	"github.com/windvane-dev/windvane/reconcile"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the store and the OpenTofu states that Windvane keeps to one sealed file",
		Long: "Write the store and the OpenTofu states that Windvane keeps to one file, or with - to standard output.\n" +
			"It is sealed to the daemon's age keys.\n\nThe daemon at --server makes it, which needs WINDVANE_API_TOKEN. With --state-dir or\n" +
			"--store, it is made here, which needs SOPS_AGE_KEY_FILE.",
	}
	var environment reconcile.Environment
	serverFlags(cmd)
	storeFlags(cmd, &environment)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkTarget(cmd, args[0]); err != nil {
			return err
		}
		file, source, err := makeBackup(cmd, environment)
		if err != nil {
			return err
		}
		if args[0] == "-" {
			_, err = cmd.OutOrStdout().Write(file)
			return err
		}
		// An earlier backup stays whole until this one is.
		if err := renameio.WriteFile(args[0], file, 0o600); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s (%d KiB), from %s.\n", args[0], (len(file)+1023)>>10, source)
		return nil
	}
	return cmd
}

func checkTarget(cmd *cobra.Command, name string) error {
	if name == "-" {
		if printer(cmd, cmd.OutOrStdout()).Interactive() {
			return errors.New("a backup is not text. Name a file, or redirect the output")
		}
		return nil
	}
	if _, err := os.Stat(filepath.Dir(name)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no folder %s. Make it first", filepath.Dir(name))
	}
	// The backup takes the name by a rename, which would replace a link such as /dev/stdout.
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a folder, a link or a device. Name a file, or - for standard output", name)
	}
	return nil
}

// makeBackup never guesses at its source, as `plan` does: that could be another installation.
func makeBackup(cmd *cobra.Command, environment reconcile.Environment) (file []byte, source string, err error) {
	client, err := daemonClient(cmd)
	if err != nil {
		return nil, "", err
	}
	byDaemon := func() ([]byte, string, error) {
		file, err := client.Backup(cmd.Context())
		return file, "the daemon at " + client.Server, explainUnreachable(err)
	}
	if !namesStore(cmd) {
		return byDaemon()
	}
	if err := findStore(cmd, &environment); err != nil {
		return nil, "", err
	}
	if source = environment.StateDir; environment.Home != nil {
		source = "namespace " + environment.Home.Namespace
	} else if !store.Exists(source) {
		return nil, "", fmt.Errorf("%s has no store. Check --state-dir and --store", source)
	}
	if file, err = reconcile.Backup(cmd.Context(), environment); !errors.Is(err, store.ErrInUse) {
		return file, source, err
	}
	if !cmd.Flags().Changed("server") {
		return nil, "", fmt.Errorf("%w. Name that daemon with --server", err)
	}
	return byDaemon()
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Load a backup into an empty store of either kind",
		Long: "Load a backup, or with - standard input, into an empty store of either kind. It needs SOPS_AGE_KEY_FILE.\n\n" +
			"Stop the daemon that the backup is of for good: the two would be one installation, and undo each other's work.",
	}
	var environment reconcile.Environment
	storeFlags(cmd, &environment)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := readInput(cmd, args[0])
		if err = errors.Join(err, findStore(cmd, &environment)); err != nil {
			return err
		}
		made, err := reconcile.Restore(cmd.Context(), environment, file)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Restored the backup of %s. `windvane plan` shows what differs from it.\n", made.Format(time.RFC3339))
		return nil
	}
	return cmd
}

func readInput(cmd *cobra.Command, name string) ([]byte, error) {
	if name == "-" {
		return interruptible(cmd.Context(), func() ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) })
	}
	return os.ReadFile(name)
}
