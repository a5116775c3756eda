package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/windvane-dev/windvane/gitsource"
	"github.com/windvane-dev/windvane/reconcile"
	"github.com/windvane-dev/windvane/reconcile/api"
	"github.com/windvane-dev/windvane/secrets"
)

const defaultAddress = "127.0.0.1:9620"

func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "WINDVANE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value, set := os.LookupEnv(name); set && !flag.Changed && flag.Name != "help" && flag.Name != "version" {
			if setErr := flags.Set(flag.Name, value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, setErr))
			}
		}
	})
	return err
}

// choice is a flag with a few values, of which the first is the default.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return errors.New("use one of " + strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func choiceFlag(cmd *cobra.Command, flags *pflag.FlagSet, name, short, usage string, allowed ...string) *string {
	c := &choice{value: allowed[0], allowed: allowed}
	flags.VarP(c, name, short, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return &c.value
}

// secret reads a variable, or the file that NAME_FILE names. It then takes the
// variable away from any program that this one starts.
func secret(name string) (string, error) {
	value, file := os.Getenv(name), os.Getenv(name+"_FILE")
	if err := os.Unsetenv(name); err != nil || file == "" {
		return value, err
	}
	if value != "" {
		return "", fmt.Errorf("both %s and %[1]s_FILE are set. Set one", name)
	}
	content, err := os.ReadFile(file)
	if err == nil && strings.TrimSpace(string(content)) == "" {
		err = errors.New(file + " is empty")
	}
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return string(content), nil
}

// token is a secret without the newline that its file ends in.
func token(name string) (string, error) {
	value, err := secret(name)
	return strings.TrimSpace(value), err
}

func loadKeyring() (*secrets.Keyring, error) {
	ring, err := secrets.LoadKeyring()
	return ring, errors.Join(err, os.Unsetenv("SOPS_AGE_KEY"))
}

func environmentFlags(cmd *cobra.Command, environment *reconcile.Environment) {
	flags := cmd.Flags()
	storeFlags(cmd, environment)
	flags.StringVar(&environment.SnapshotDir, "snapshot-dir", "", "where snapshots of built clusters' etcd are kept (default snapshots in the state dir)")
	flags.StringVar(&environment.Tofu, "tofu", "", "the program for stacks (default tofu, or else terraform)")
	flags.StringSliceVar(&environment.PassEnv, "pass-env", nil, "variables to let through to OpenTofu")
	flags.StringSliceVar(&environment.AllowExec, "allow-exec", nil, "commands that a kubeconfig from the repo may run")
	networkFlags(flags, &environment.Repo)
}

func networkFlags(flags *pflag.FlagSet, access *gitsource.Options) {
	flags.StringVar(&access.Proxy, "proxy", "", "a proxy's URL, for every repo and chart over https (default from HTTPS_PROXY and NO_PROXY)")
	flags.String("ca-file", "", "certificates in PEM to trust for repos and charts, beside the system's")
	flags.StringVar(&access.KnownHosts, "known-hosts", "", "the known_hosts file for an ssh URL (default OpenSSH's)")
	flags.DurationVar(&access.Timeout, "git-timeout", time.Minute, "how long the server of a repo or a chart may stay silent")
}

// readAccess adds to [networkFlags] what is in files and in the environment.
func readAccess(cmd *cobra.Command, access *gitsource.Options) error {
	var errs [4]error
	var key string
	access.Token, errs[0] = token("WINDVANE_GIT_TOKEN")
	access.SSHPassphrase, errs[1] = token("WINDVANE_SSH_PASSPHRASE")
	if key, errs[2] = secret("WINDVANE_SSH_KEY"); key != "" {
		access.SSHKey = []byte(key)
	}
	if file := cmd.Flag("ca-file").Value.String(); file != "" {
		access.CA, errs[3] = os.ReadFile(file)
	}
	return errors.Join(errs[:]...)
}

func serverFlag(cmd *cobra.Command) {
	cmd.Flags().String("server", "http://"+defaultAddress, "the daemon's URL")
	cmd.Flags().String("server-ca-file", "", "certificates in PEM to trust for the daemon, beside the system's")
}

func daemonClient(cmd *cobra.Command) (api.Client, error) {
	client := api.Client{Server: cmd.Flag("server").Value.String()}
	if !strings.Contains(client.Server, "://") {
		client.Server = "http://" + client.Server
	}
	var err error
	if file := cmd.Flag("server-ca-file").Value.String(); file != "" {
		if client.HTTP, err = clientTrusting(file); err != nil {
			return client, fmt.Errorf("--server-ca-file: %w", err)
		}
	}
	client.Token, err = token("WINDVANE_API_TOKEN")
	return client, err
}

func clientTrusting(caFile string) (*http.Client, error) {
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool() // the file is enough on a system that has none
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s has no certificate in PEM", caFile)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return &http.Client{Transport: transport}, nil
}

// withDaemon is the body of a command that talks to the daemon at --server.
func withDaemon(run func(cmd *cobra.Command, args []string, client api.Client) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := daemonClient(cmd)
		if err != nil {
			return err
		}
		return explainUnreachable(run(cmd, args, client))
	}
}

func explainUnreachable(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w. Name the daemon's CA with --server-ca-file", err)
	}
	if _, transport := errors.AsType[*url.Error](err); transport {
		return fmt.Errorf("no daemon answers: %w. Start one with `windvane run`, or set --server", err)
	}
	return err
}

// folder is a command's one optional argument.
func folder(args []string) (string, error) {
	dir := append(args, ".")[0]
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is a file. Name the folder that holds clusters/", dir)
	}
	return dir, err
}
