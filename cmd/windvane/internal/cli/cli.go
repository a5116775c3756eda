// Package cli has Windvane's commands, one to a file. docs/cli.md is written from
// their help, by a test.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/windvane-dev/windvane/cmd/windvane/internal/terminal"
)

// ApplierCommand is the argument with which the daemon starts its own binary for
// each OpenTofu apply.
const ApplierCommand = "internal-apply"

// exitCode ends a command that has already said why.
type exitCode int

const (
	exitFailed    exitCode = 1
	exitChanges   exitCode = 2
	exitUnsettled exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	out := &terminal.Stream{Writer: stdout}
	root := rootCommand(out, stderr)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if out.Err != nil {
		// A script must not go on with half of a kubeconfig, or of a plan.
		err = fmt.Errorf("the output is not whole: %w", out.Err)
	}
	if code, explained := errors.AsType[exitCode](err); explained {
		return int(code)
	}
	if err != nil {
		terminal.New(stderr, "never").Lines("", terminal.Plain, "windvane: "+err.Error())
		return int(exitFailed)
	}
	return 0
}

func rootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "windvane",
		Short: "Holds infrastructure and Kubernetes clusters at what a Git repo says",
		Long: "Windvane holds infrastructure and Kubernetes clusters at what a Git repo says.\n\n" +
			"Every flag is also a variable: --state-dir is WINDVANE_STATE_DIR.",
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return completeFlags(cmd) },
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(explainFlag)
	choiceFlag(root, root.PersistentFlags(), "color", "", "when to use colour", "auto", "always", "never")

	group := func(title string, commands ...*cobra.Command) {
		if title != "" {
			root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		}
		for _, cmd := range commands {
			cmd.GroupID, cmd.Args = title, checkArguments
			root.AddCommand(cmd)
		}
	}
	group("Work on a cluster repo", initCommand(), importCommand(), validateCommand(), renderCommand(), imagesCommand(), planCommand(), schemaCommand())
	group("Run a daemon, and keep its state", runCommand(), backupCommand(), restoreCommand())
	group("Ask a daemon", statusCommand(), historyCommand(), logsCommand(), kubeconfigCommand())
	group("Tell a daemon", append(actionCommands(), approveCommand(), syncCommand(), stateCommand())...)
	group("", versionCommand())
	addCompletion(root)
	return root
}

// addCompletion has cobra's command fail without a shell that it knows. It would print its help as the script.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	completion.Use, completion.Args = "completion SHELL", checkArguments
	completion.Short = "Print a script that completes commands and flags in a shell"
	completion.Long = "Print a script that completes commands and flags. SHELL is bash, fish, powershell or zsh.\n" +
		"`windvane completion bash --help` says how to load it."
	completion.RunE = func(_ *cobra.Command, args []string) error {
		return fmt.Errorf("there is no completion for %q. Choose bash, fish, powershell or zsh", args[0])
	}
}

// interruptible is for work that changes nothing and heeds no context, so that Ctrl-C can leave it behind.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errors.New("interrupted")
	}
}

func printer(cmd *cobra.Command, out io.Writer) *terminal.Printer {
	return terminal.New(out, cmd.Flag("color").Value.String())
}

// outputFlag offers text, JSON, and any more formats.
func outputFlag(cmd *cobra.Command, more ...string) *string {
	return choiceFlag(cmd, cmd.Flags(), "output", "o", "the format", append([]string{"text", "json"}, more...)...)
}

func printJSON[T any](cmd *cobra.Command, value T) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
