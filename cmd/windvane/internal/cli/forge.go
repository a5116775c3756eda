package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/gitsource/forge"
	"github.com/windvane-dev/windvane/reconcile"
)

// forgeFlags say where the repo is hosted, and whose commits count.
type forgeFlags struct {
	options     forge.Options
	kind        *string
	trustedKeys []string
}

func (f *forgeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.kind = choiceFlag(cmd, flags, "forge", "", "the repo's forge, for pull requests and commit statuses", "none", "github", "gitlab", "gitea", "forgejo")
	flags.StringVar(&f.options.URL, "forge-url", "", "the `URL` of the forge's web pages (default from --repo)")
	flags.StringVar(&f.options.Repo, "forge-repo", "", "the repo's `PATH` on the forge, such as acme/fleet (default from --repo)")
	flags.Int64Var(&f.options.AppID, "github-app-id", 0, "the `ID` of the GitHub App to act as, with its key in WINDVANE_GITHUB_APP_KEY")
	flags.StringSliceVar(&f.trustedKeys, "trusted-keys", nil, "`PATHS` of files, or of folders of them, with the PGP and SSH keys that must have signed each commit and tag")
	allowEmpty(flags, "trusted-keys")
}

// apply comes after the repo's own credentials have been read.
func (f *forgeFlags) apply(cmd *cobra.Command, daemon *reconcile.Options) (err error) {
	if cmd.Flags().Changed("trusted-keys") {
		if daemon.TrustedKeys, err = readKeys(f.trustedKeys); err != nil {
			return fmt.Errorf("--trusted-keys: %w", err)
		}
	}
	options := f.options
	own, tokenErr := token("WINDVANE_FORGE_TOKEN")
	key, keyErr := privateKey("WINDVANE_GITHUB_APP_KEY")
	if err := errors.Join(tokenErr, keyErr); err != nil {
		return err
	}
	if *f.kind == "none" {
		if options.URL+options.Repo != "" || options.AppID != 0 {
			return errors.New("--forge-url, --forge-repo and --github-app-id need --forge. Set it to github, gitlab, gitea or forgejo")
		}
		return nil
	}

	options.Kind, options.CloneURL, options.Token, options.AppKey = *f.kind, daemon.Repo.URL, own, key
	if options.AppID == 0 {
		options.Token = cmp.Or(own, daemon.Repo.Token)
	}
	if options.HTTP, err = daemon.Repo.HTTPClient(); err != nil {
		return err
	}
	daemon.Forge, err = forge.Open(options)
	if app, isApp := daemon.Forge.(interface {
		GitToken(context.Context) (string, error)
	}); isApp {
		daemon.Repo.FreshToken = app.GitToken
	}
	return err
}

func readKeys(paths []string) (*gitsource.Keys, error) {
	var files []string
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, path) // reading it says what is wrong, if it is no file
		}
		for _, entry := range entries {
			// A mounted ConfigMap keeps its own bookkeeping in names with dots in front.
			if !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	if len(files) == 0 {
		return nil, errors.New("it names no file, so no commit would be accepted. Name a file of public keys, or leave the flag out")
	}
	keys := &gitsource.Keys{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err == nil {
			err = keys.Add(file, content)
		}
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}
