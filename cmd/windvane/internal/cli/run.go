package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/apply/kubeclient"
	"github.com/windvane-dev/windvane/cmd/windvane/internal/server"
	"github.com/windvane-dev/windvane/metrics"
	"github.com/windvane-dev/windvane/reconcile"
	"github.com/windvane-dev/windvane/reconcile/api"
)

type daemon struct {
	options             reconcile.Options
	forge               forgeFlags
	server              server.Options
	listen              listenFlags
	logFormat, logLevel *string
	autoscalerListen    string
}

func runCommand() *cobra.Command {
	var d daemon
	cmd := &cobra.Command{
		Use:   "run --repo URL",
		Short: "Run the daemon",
		Long: "Run the daemon. It logs to standard error, and stops on SIGTERM or Ctrl-C.\n\n" +
			"With --once it reconciles, pushes status, does one round for the forge and notifications, and prints the\n" +
			"status. On a terminal it then shows progress in place of the log.\n\nSecrets come from the environment: SOPS_AGE_KEY_FILE, WINDVANE_GIT_TOKEN, WINDVANE_SSH_KEY,\n" +
			"WINDVANE_SSH_PASSPHRASE, WINDVANE_API_TOKEN, WINDVANE_WEBHOOK_SECRET, WINDVANE_FORGE_TOKEN,\n" +
			"WINDVANE_GITHUB_APP_KEY, WINDVANE_SLACK_URL, WINDVANE_NOTIFY_URL and WINDVANE_NOTIFY_SECRET.\n" +
			"Each of Windvane's is also read from the file that NAME_FILE names.",
		RunE: func(cmd *cobra.Command, _ []string) error { return d.run(cmd) },
	}
	o, flags := &d.options, cmd.Flags()
	flags.StringVar(&o.Repo.URL, "repo", "", "the cluster repo: an https or ssh `URL`, or a local path")
	flags.StringVar(&o.Branch, "branch", "", "the `BRANCH` to track (default the remote's)")
	flags.StringVar(&o.Path, "path", ".", "the `DIR` in the repo that holds clusters/")
	flags.StringVar(&o.StatusBranch, "status-branch", "windvane/status", "the `BRANCH` to commit status to; empty turns it off")
	allowEmpty(flags, "status-branch")
	flags.DurationVar(&o.Interval, "interval", time.Minute, "the time between polls")
	flags.DurationVar(&o.Resync, "resync", 10*time.Minute, "the time between full checks of stacks and apps")
	flags.IntVar(&o.Concurrency, "concurrency", kubeclient.DefaultConcurrency, "the most requests to have open at each API server, beside watches")
	flags.BoolVar(&o.Once, "once", false, "reconcile once, then exit: 0 if every cluster is Ready or Destroyed, 1 if something failed, else 3")
	flags.BoolVar(&o.TakeOver, "take-over", false, "take clusters from another installation of Windvane")
	flags.StringSliceVar(&o.ApproveBy, "approve-by", []string{"review", "api", "trailer"}, "the `WAYS` to approve held steps")
	d.listen.add(cmd)
	flags.StringVar(&d.autoscalerListen, "autoscaler-listen", "", "the `ADDRESS` on which to serve the clusters' autoscalers (default none)")
	flags.StringVar(&o.AutoscalerAddress, "autoscaler-address", "", "the `HOST:PORT` at which clusters reach --autoscaler-listen (default the same)")
	flags.DurationVar(&o.LeaseDuration, "lease-duration", 30*time.Second, "how long a replica's Lease must go unrenewed before another takes it")
	flags.DurationVar(&o.LeaseRenewDeadline, "lease-renew-deadline", 20*time.Second, "how long a replica goes on working without having renewed a Lease")
	flags.DurationVar(&o.LeaseRetryPeriod, "lease-retry-period", 5*time.Second, "the time between renewals of a Lease")
	d.logFormat = choiceFlag(cmd, flags, "log-format", "", "the log's format", "text", "json")
	d.logLevel = choiceFlag(cmd, flags, "log-level", "", "the least level to log", "info", "debug", "warn", "error")
	environmentFlags(cmd, &o.Environment)
	d.forge.add(cmd)
	_ = cmd.MarkFlagRequired("repo") // the flag exists
	return cmd
}

func (d *daemon) readSecrets(cmd *cobra.Command) error {
	var errs [6]error
	errs[0] = findStore(cmd, &d.options.Environment)
	d.server.Token, errs[1] = token("WINDVANE_API_TOKEN")
	d.server.WebhookSecret, errs[2] = token("WINDVANE_WEBHOOK_SECRET")
	d.options.SlackURL, errs[3] = token("WINDVANE_SLACK_URL")
	d.options.NotifyURL, errs[4] = token("WINDVANE_NOTIFY_URL")
	d.options.NotifySecret, errs[5] = token("WINDVANE_NOTIFY_SECRET")
	if err := errors.Join(append(errs[:], readAccess(cmd, &d.options.Repo))...); err != nil {
		return err
	}
	return d.forge.apply(cmd, &d.options)
}

func (d *daemon) logger(out io.Writer, level slog.Leveler) *slog.Logger {
	if *d.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level}))
}

func (d *daemon) run(cmd *cobra.Command) (err error) {
	if err := d.listen.check(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err = errors.Join(err, d.readSecrets(cmd)); err != nil {
		return err
	}
	screen := printer(cmd, cmd.ErrOrStderr())
	watched := d.options.Once && screen.Interactive() && !slices.ContainsFunc([]string{"log-format", "log-level"}, cmd.Flags().Changed)
	level := new(slog.LevelVar)
	_ = level.UnmarshalText([]byte(*d.logLevel)) // the flag allows only levels
	log := d.logger(cmd.ErrOrStderr(), level)
	d.options.Applier, d.options.Metrics, d.options.Log = []string{self, ApplierCommand}, metrics.New(version()), log

	var autoscalers net.Listener
	if d.autoscalerListen != "" {
		if autoscalers, err = net.Listen("tcp", d.autoscalerListen); err != nil {
			return fmt.Errorf("--autoscaler-listen: %w", err)
		}
		defer autoscalers.Close()
		if bound := autoscalers.Addr().(*net.TCPAddr); d.options.AutoscalerAddress == "" && !bound.IP.IsUnspecified() {
			d.options.AutoscalerAddress = bound.String()
		}
	}
	reconciler, err := reconcile.New(d.options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, reconciler.Close()) }()
	if !d.options.Once || cmd.Flags().Changed("listen") {
		stop, err := d.serve(cmd.Context(), reconciler)
		if err != nil {
			return err
		}
		defer stop()
	}
	if autoscalers != nil {
		stop, err := reconciler.ServeAutoscalers(cmd.Context(), autoscalers)
		if err != nil {
			return err
		}
		defer stop()
	}
	defer context.AfterFunc(cmd.Context(), func() { log.Info("stopping; any OpenTofu that runs is interrupted and waited for") })()

	if !d.options.Once {
		return reconciler.Run(cmd.Context())
	}
	stopProgress := func() {}
	if watched {
		// The progress display, and then the status, take the log's place.
		level.Set(slog.LevelError + 1)
		stopProgress = showProgress(screen, reconciler.Status)
	}
	err = reconciler.Run(cmd.Context())
	stopProgress()
	if status := reconciler.Status(); status.Revision != "" {
		printStatus(printer(cmd, cmd.OutOrStdout()), status)
	}
	if err == nil && cmd.Context().Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		return err
	}
	return outcome(reconciler.Status())
}

func outcome(status api.Status) error {
	some := func(matches func(api.Phase) bool) bool {
		return slices.ContainsFunc(status.Clusters, func(c api.Cluster) bool { return matches(c.Phase) })
	}
	switch {
	case len(status.Problems) > 0 || some(func(phase api.Phase) bool { return phase == api.Failed }):
		return exitFailed
	case some(func(phase api.Phase) bool { return phase != api.Ready && phase != api.Destroyed }):
		return exitUnsettled
	}
	return nil
}
