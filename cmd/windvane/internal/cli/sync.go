package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/reconcile/api"
)

// refetchInterval is for a commit that the daemon has yet to find, as when it reads a mirror of the repo.
const refetchInterval = 5 * time.Second

// fullHash is checked here too, so that --now does nothing for a command that will fail.
var fullHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

type syncer struct {
	client   api.Client
	request  api.Sync
	revision string
}

func syncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync [CLUSTER]",
		Short: "Have the daemon fetch now, and try again what has failed",
		Long:  "Have the daemon fetch now, and try again what has failed. It needs WINDVANE_API_TOKEN.",
	}
	var s syncer
	flags := cmd.Flags()
	serverFlags(cmd)
	byFlag(cmd, &s.request.By)
	format := outputFlag(cmd)
	flags.BoolVar(&s.request.Now, "now", false, "skip soak and windows for the commit at hand; never a gate")
	wait := flags.Bool("wait", false, "wait until nothing is under way, then exit: 0 if all is Ready, 1 if something failed, else 3")
	flags.StringVar(&s.revision, "revision", "", "with --wait, wait for the commit of this full `HASH`, also through soak and windows")
	allowEmpty(flags, "revision")
	timeout := flags.Duration("timeout", time.Hour, "exit with 3 after this long")
	cmd.RunE = withDaemon(func(cmd *cobra.Command, args []string, client api.Client) error {
		switch s.client, s.request.Cluster = client, append(args, "")[0]; {
		case flags.Changed("revision") && (s.revision == "" || !*wait):
			return errors.New("--revision takes a commit's full hash, and goes with --wait")
		case s.revision != "" && !fullHash.MatchString(s.revision):
			return fmt.Errorf("%q is not a commit's full hash, as `git rev-parse HEAD` prints it", s.revision)
		case *timeout <= 0:
			return errors.New("--timeout must be longer than zero")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		status, err := client.Sync(ctx, s.request)
		var verdict error
		if err == nil && *wait {
			status, verdict, err = s.wait(ctx, status)
		}
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Gave up waiting after %s; the daemon goes on.\n", *timeout)
			if verdict, err = exitUnsettled, nil; status.Revision == "" {
				return verdict
			}
		}
		if err == nil {
			err = showStatus(cmd, status, args, *format)
		}
		if err != nil {
			return err
		}
		return verdict
	})
	return cmd
}

// wait returns the last status, and the exit code that it calls for. It outlasts a restart of the daemon.
func (s syncer) wait(ctx context.Context, status api.Status) (_ api.Status, verdict, err error) {
	// The next answer may be from a replica that has yet to fetch what the first one had.
	revision := cmp.Or(s.revision, status.Revision)
	if revision == "" {
		return status, exitUnsettled, nil
	}
	for fetched := time.Now(); ; {
		var rollout api.Rollout
		if rollout, err = s.client.Rollout(ctx, revision); err == nil && !rollout.Fetched && time.Since(fetched) > refetchInterval {
			_, err = s.client.Sync(ctx, api.Sync{Cluster: s.request.Cluster})
			fetched = time.Now()
		}
		if err != nil && !passing(err) {
			return status, nil, err
		}
		if err == nil && rollout.Status.Revision != "" {
			status = rollout.Status
			if done, verdict := s.judge(rollout); done {
				return status, verdict, nil
			}
		}
		if !pause(ctx) {
			return status, nil, fmt.Errorf("stopped waiting; the daemon goes on: %w", ctx.Err())
		}
	}
}

func (s syncer) judge(rollout api.Rollout) (done bool, verdict error) {
	status, name := rollout.Status, s.request.Cluster
	busy := underWay(status, name)
	if s.revision == "" {
		status.Clusters = slices.DeleteFunc(slices.Clone(status.Clusters), func(c api.Cluster) bool { return name != "" && c.Name != name })
		return rollout.Fetched && !busy, outcome(status)
	}
	concerned, lacking, failed, coming := 0, 0, false, false
	for _, c := range status.Clusters {
		reached := slices.Contains(rollout.Reached, c.Name)
		// A cluster that follows another branch, or tags, may never be meant to get the commit.
		follows := c.Ref != "" || c.Waiting != nil && c.Waiting.For == api.WaitRef
		if name != c.Name && (name != "" || c.Phase == api.Orphaned || follows && !reached && !promotes(status, c) && c.Phase != api.Progressing) {
			continue
		}
		if concerned++; !slices.Contains(rollout.Applied, c.Name) {
			lacking, failed, coming = lacking+1, failed || reached && c.Phase == api.Failed, coming || promotes(status, c)
		}
	}
	switch {
	case concerned > 0 && lacking == 0:
		return true, nil
	case failed:
		return !busy, exitFailed
	}
	return rollout.Fetched && !busy && !coming, exitUnsettled
}

// promotes reports whether a cluster waits for a commit that time alone may bring.
func promotes(status api.Status, c api.Cluster) bool {
	for range status.Clusters {
		if c.Waiting == nil || c.Waiting.For != api.WaitCluster {
			return c.Waiting != nil && !c.Waiting.Until.IsZero()
		}
		i := slices.IndexFunc(status.Clusters, func(before api.Cluster) bool { return before.Name == c.Waiting.Cluster })
		if i < 0 {
			return false
		}
		if c = status.Clusters[i]; c.Phase != api.Waiting {
			return c.Phase == api.Ready || c.Phase == api.Progressing
		}
	}
	return false
}

// underWay reports whether a cluster, or with no name any, may yet move by itself.
// One that waits may be waiting for any other.
func underWay(status api.Status, name string) bool {
	waits := slices.ContainsFunc(status.Clusters, func(c api.Cluster) bool { return c.Name == name && c.Phase == api.Waiting })
	return slices.ContainsFunc(status.Clusters, func(c api.Cluster) bool {
		busy := c.Phase == api.Progressing
		for _, unit := range c.Units() {
			busy = busy || unit.Phase == api.Progressing
		}
		return busy && (name == "" || name == c.Name || waits)
	})
}
