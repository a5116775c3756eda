package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
	"github.com/windvane-dev/windvane/render/importer"
	"github.com/windvane-dev/windvane/secrets"
	"github.com/windvane-dev/windvane/templates"
)

const importReport = "IMPORT.txt"

type translator func(importer.Input) (*importer.Repo, error)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import TOOL FILE-OR-DIR --out DIR",
		Short: "Start a cluster repo from another tool's files",
		Long: "Start a cluster repo from another tool's files. TOOL is one of these:\n\n" +
			"  claudie    InputManifests\n  flux       Kustomizations and HelmReleases\n  radiant    cluster.json, and the Terraform variables beside it\n\n" +
			"It lists all that it left out, and each credential to fill in. No file is overwritten.",
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return []string{"claudie", "flux", "radiant"}, cobra.ShellCompDirectiveNoFileComp
		},
	}
	out := cmd.Flags().String("out", "", "the `DIR` of the new repo")
	_ = cmd.MarkFlagRequired("out") // the flag exists
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		translate := map[string]translator{"claudie": importer.Claudie, "flux": importer.Flux, "radiant": importer.Radiant}[args[0]]
		if translate == nil {
			return fmt.Errorf("there is no import from %q. Choose claudie, flux or radiant", args[0])
		}
		if _, err := os.Stat(filepath.Join(*out, "clusters")); err == nil {
			return fmt.Errorf("%s has clusters/ already. Name a new folder with --out", *out)
		}
		// Most of what an import allocates stays, and the collector's default would double that.
		defer debug.SetGCPercent(debug.SetGCPercent(30))
		repo, err := interruptible(cmd.Context(), func() (*importer.Repo, error) { return readImport(translate, args[1]) })
		if err != nil {
			return err
		}
		written, err := writeImport(cmd, repo, *out)
		if err != nil {
			return err
		}
		printer(cmd, cmd.OutOrStdout()).Lines("", terminal.Plain, fmt.Sprintf("%sWrote %s to %s. These lists are in its %s. Go through them, and then run `windvane validate` there.",
			repo.Report(), count(len(written), "file"), *out, importReport))
		return nil
	}
	return cmd
}

func readImport(translate translator, name string) (*importer.Repo, error) {
	resolved, err := filepath.Abs(name)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file or folder %s. Name one that is on disk", name)
	} else if err != nil {
		return nil, err
	}
	top := outermost(resolved)
	// A link that leaves the input must not bring another file into the new repo.
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	inside, err := filepath.Rel(top, resolved)
	if err != nil {
		return nil, err
	}
	ring, err := secrets.LoadKeyring()
	if errors.Is(err, fs.ErrNotExist) {
		ring, err = secrets.ParseKeyring("")
	}
	if err != nil {
		return nil, err
	}
	return translate(importer.Input{Tree: root.FS(), Path: filepath.ToSlash(inside), Folder: filepath.Base(top), Keyring: ring})
}

// outermost returns the folder beyond which nothing is read: the clone that a
// file or folder is in, or else the one that has the clusters/ that it is in.
func outermost(name string) string {
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		name = filepath.Dir(name)
	}
	top := name
	for dir := name; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if filepath.Base(dir) == "clusters" && top == name {
			top = filepath.Dir(dir)
		}
	}
	return top
}

// writeImport writes nothing if one of the repo's own files is there already.
func writeImport(cmd *cobra.Command, repo *importer.Repo, dir string) (written []string, err error) {
	repo.Files[importReport] = []byte(repo.Report())
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(repo.Files)), slices.Sorted(maps.Keys(repo.Secrets))) {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return nil, fmt.Errorf("%s is there already, so nothing was written. Name a new folder with --out", filepath.Join(dir, name))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w. Name a new folder with --out", err)
		}
	}
	recipients, err := ageRecipients(cmd)
	if err != nil {
		return nil, err
	}
	for name, plain := range repo.Secrets {
		if repo.Files[name], err = secrets.Encrypt(name, plain, recipients); err != nil {
			return nil, err
		}
	}
	starter, err := templates.Starter("", recipients)
	if err != nil {
		return nil, err
	}
	for name, content := range starter {
		// Those are its examples.
		if !strings.HasPrefix(name, "clusters/") && !strings.HasPrefix(name, "apps/") {
			repo.Files[name] = content
		}
	}
	return writeRepo(cmd, dir, repo.Files)
}
