package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/server"
	"github.com/windvane-dev/windvane/reconcile"
)

type listenFlags struct{ address, certFile, keyFile string }

func (l *listenFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&l.address, "listen", defaultAddress, "the `ADDRESS` for the web page, the API, webhooks, metrics and health; --once listens only if it is given")
	flags.StringVar(&l.certFile, "tls-cert-file", "", "a `FILE` with a certificate and its chain in PEM, to listen with TLS; it is read again when it changes")
	flags.StringVar(&l.keyFile, "tls-key-file", "", "the `FILE` with the key of --tls-cert-file, in PEM")
}

func (l *listenFlags) check() error {
	if (l.certFile == "") != (l.keyFile == "") {
		return errors.New("--tls-cert-file and --tls-key-file go together. Give both, or neither")
	}
	return nil
}

func (d *daemon) serve(ctx context.Context, reconciler *reconcile.Reconciler) (stop func(), err error) {
	log := d.options.Log
	d.server.Metrics, d.server.Log = d.options.Metrics, log
	d.server.ApproveBy = slices.DeleteFunc(slices.Clone(d.options.ApproveBy), func(way string) bool { return way == "review" && d.options.Forge == nil })
	httpServer := &http.Server{
		Handler:     server.New(reconciler, d.server),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	serve, secure := httpServer.Serve, d.listen.certFile != ""
	if secure {
		if httpServer.TLSConfig, err = server.TLSConfig(d.listen.certFile, d.listen.keyFile, log); err != nil {
			return nil, fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
		}
		serve = func(listener net.Listener) error { return httpServer.ServeTLS(listener, "", "") }
	}
	listener, err := net.Listen("tcp", d.listen.address)
	if err != nil {
		return nil, fmt.Errorf("%w. Choose another address with --listen", err)
	}
	log.Info("listening", "address", listener.Addr().String(), "tls", secure, "version", version())
	listener = server.Limit(httpServer, listener)
	go func() { _ = serve(listener) }() // it ends only when it is shut down
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = httpServer.Shutdown(ctx) // the process is about to end
	}, nil
}
