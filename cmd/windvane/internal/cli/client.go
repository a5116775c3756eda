package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/reconcile/api"
)

const defaultAddress = "127.0.0.1:9620"

func serverFlags(cmd *cobra.Command) {
	cmd.Flags().String("server", "http://"+defaultAddress, "the daemon's `URL`")
	cmd.Flags().String("server-ca-file", "", "a `FILE` of certificates in PEM to trust for the daemon, beside the system's")
}

func byFlag(cmd *cobra.Command, by *string) {
	name, _ := os.Hostname() // a name with a part missing still helps
	if current, err := user.Current(); err == nil {
		name = current.Username + "@" + name
	}
	cmd.Flags().StringVar(by, "by", name, "the `NAME` to record in history")
	cmd.Flag("by").DefValue = "USER@HOST"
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

func daemonClient(cmd *cobra.Command) (client api.Client, err error) {
	if client.Server = cmd.Flag("server").Value.String(); !strings.Contains(client.Server, "://") {
		client.Server = "http://" + client.Server
	}
	if parsed, err := url.Parse(client.Server); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return client, errors.New("--server is not the URL of a daemon. Give one such as http://" + defaultAddress)
	}
	trusted, err := certificates(cmd, "server-ca-file")
	if err != nil {
		return client, err
	}
	if trusted != nil {
		if client.HTTP, err = clientTrusting(trusted); err != nil {
			return client, err
		}
	}
	client.Token, err = token("WINDVANE_API_TOKEN")
	return client, err
}

func clientTrusting(certificates []byte) (*http.Client, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool() // the file is enough on a system that has none
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, errors.New("--server-ca-file has no certificate that is whole. Copy it again")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return &http.Client{Transport: transport}, nil
}

// explainUnreachable adds the next step to an error on the way to the daemon.
func explainUnreachable(err error) error {
	_, transport := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, unfit := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case !transport:
		return err
	case untrusted:
		return fmt.Errorf("%w. Name the daemon's CA with --server-ca-file", err)
	case unfit:
		return fmt.Errorf("%w. Correct the name in --server, or the daemon's --tls-cert-file", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the daemon has no TLS. Start --server with http://")
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted. The daemon may have done what was asked all the same")
	}
	return fmt.Errorf("no daemon answers: %w. Start one with `windvane run`, or set --server", err)
}
