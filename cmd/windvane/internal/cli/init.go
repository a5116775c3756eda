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
	}
	kubeContext := cmd.Flags().String("context", "kind-dev", "the `NAME` of the first cluster's context in your kubeconfig")
	provider := cmd.Flags().String("provider", "", "make the first cluster in a `CLOUD`: hetzner, aws, google, azure, oracle, openstack, eks, gke or aks")
	region := cmd.Flags().String("region", "", "that cloud's `REGION` (default one in Europe)")
	cmd.PreRunE = func(*cobra.Command, []string) error { return atMostOne(cmd, "context", "provider") }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := append(args, ".")[0]
		if _, err := os.Stat(filepath.Join(dir, "clusters")); err == nil {
			return fmt.Errorf("%s is a cluster repo already. Check it with `windvane validate`, or name another folder", dir)
		}
		starter := func(recipients []string) (map[string][]byte, error) {
			return templates.Starter(*kubeContext, recipients)
		}
		next := "Check the context in clusters/dev.yaml. Then, in that folder:\n\n"
		if *provider != "" {
			// No key is made for a cloud that is misspelt.
			if _, err := templates.CloudStarter(*provider, *region, "", nil); err != nil {
				return err
			}
			starter = func(recipients []string) (map[string][]byte, error) {
				return cloudStarter(*provider, *region, recipients)
			}
			next = "The machines in clusters/dev.yaml cost money, so check them. Then fill in the credential, in that folder:\n\n  sops edit " + templates.CredentialFile + "\n"
		} else if *region != "" {
			return errors.New("--region is that of a cloud. Name one with --provider")
		}
		recipients, err := ageRecipients(cmd)
		if err != nil {
			return err
		}
		files, err := starter(recipients)
		if err != nil {
			return err
		}
		written, err := writeRepo(cmd, dir, files)
		for _, name := range written {
			fmt.Fprintln(cmd.OutOrStdout(), "Wrote", name)
		}
		if err != nil {
			return err
		}
		fmt.Fprint(cmd.OutOrStdout(), "\n"+next+"  windvane plan\n"+
			"  git init && git add . && git commit -m 'Start the cluster repo'\n  windvane run --repo . --once\n")
		return nil
	}
	return cmd
}

// writeRepo adds the schema to the files, and writes those that are not there yet.
func writeRepo(cmd *cobra.Command, dir string, files map[string][]byte) (written []string, err error) {
	if files["windvane.schema.json"], err = spec.Schema(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := filepath.Join(dir, name)
		switch err := createFile(file, files[name], 0o644); {
		case errors.Is(err, fs.ErrExist):
			fmt.Fprintln(cmd.OutOrStdout(), "Kept your", file)
		case err != nil:
			return written, err
		default:
			written = append(written, file)
		}
	}
	return written, nil
}

func cloudStarter(provider, region string, recipients []string) (map[string][]byte, error) {
	files, err := templates.CloudStarter(provider, region, secrets.Placeholder, recipients)
	if err == nil {
		files[templates.CredentialFile], err = secrets.Encrypt(templates.CredentialFile, files[templates.CredentialFile], recipients)
	}
	return files, err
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
