package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/render/spec"
	"github.com/windvane-dev/windvane/secrets"
	"github.com/windvane-dev/windvane/templates"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Start a cluster repo",
		Long:  "Start a cluster repo, with a .sops.yaml for your age key. If you have none, one is made outside the repo.\nNo file is overwritten.",
		Args:  cobra.MaximumNArgs(1),
	}
	kubeContext := cmd.Flags().String("context", "kind-dev", "the kubeconfig context of the first cluster")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := append(args, ".")[0]
		if _, err := os.Stat(filepath.Join(dir, "clusters")); err == nil {
			return fmt.Errorf("%s is a cluster repo already. Check it with `windvane validate`, or name another folder", dir)
		}
		recipients, err := ageRecipients(cmd)
		if err != nil {
			return err
		}
		files, err := templates.Starter(*kubeContext, recipients)
		if err != nil {
			return err
		}
		if files["windvane.schema.json"], err = spec.Schema(); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			switch err := createFile(filepath.Join(dir, name), files[name], 0o644); {
			case errors.Is(err, fs.ErrExist):
				fmt.Fprintln(cmd.OutOrStdout(), "Kept your", filepath.Join(dir, name))
			case err != nil:
				return err
			default:
				fmt.Fprintln(cmd.OutOrStdout(), "Wrote", filepath.Join(dir, name))
			}
		}
		fmt.Fprint(cmd.OutOrStdout(), "\nCheck the context in clusters/dev.yaml. Then, in that folder:\n\n  windvane plan\n"+
			"  git init && git add . && git commit -m 'Start the cluster repo'\n  windvane run --repo . --once\n")
		return nil
	}
	return cmd
}

// ageRecipients returns the public halves of the user's keys, and makes a key
// where SOPS looks for one if there is none.
func ageRecipients(cmd *cobra.Command) ([]string, error) {
	ring, err := secrets.LoadKeyring()
	if err == nil && len(ring.Recipients()) > 0 {
		return ring.Recipients(), nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file := os.Getenv("SOPS_AGE_KEY_FILE")
	if file == "" {
		if file, err = secrets.DefaultKeyFile(); err != nil {
			return nil, fmt.Errorf("%w. Set SOPS_AGE_KEY_FILE to where the key should go", err)
		}
	}
	key, err := secrets.NewAgeKey()
	if err != nil {
		return nil, err
	}
	if err := createFile(file, []byte(key), 0o600); err != nil {
		return nil, fmt.Errorf("make an age key: %w. Set SOPS_AGE_KEY_FILE to a new file", err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Made an age key in %s. Back it up, and keep it out of Git.\n", file)
	if ring, err = secrets.ParseKeyring(key); err != nil {
		return nil, err
	}
	return ring.Recipients(), nil
}

func createFile(name string, content []byte, mode fs.FileMode) error {
	// Whoever may read the file may enter its folder.
	if err := os.MkdirAll(filepath.Dir(name), mode|(mode&0o444)>>2); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
