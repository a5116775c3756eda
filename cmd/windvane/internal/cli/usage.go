package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/windvane-dev/windvane/render/spec"
)

const emptyAnnotation = "empty"

// allowEmpty leaves an empty value to the flag's own reader. For all other flags and arguments it is refused:
// a script's unset variable must not reach a whole cluster, or have the daemon listen on every interface.
func allowEmpty(flags *pflag.FlagSet, name string) {
	_ = flags.SetAnnotation(name, emptyAnnotation, []string{"allowed"}) // the flag exists
}

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%s. Usage: %s", fmt.Sprintf(format, args...), cmd.UseLine())
}

// checkArguments holds them to the command's Use, which has such words as CLUSTER, [DIR] and [ARGUMENT...].
func checkArguments(cmd *cobra.Command, args []string) error {
	synopsis, _, _ := strings.Cut(cmd.Use, " --")
	names := strings.Fields(synopsis)[1:]
	if len(args) > len(names) && !strings.HasSuffix(synopsis, "...]") {
		return usageError(cmd, "%q is one argument too many", args[len(names)])
	}
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return usageError(cmd, "%s is missing", names[len(args)])
	}
	if i := slices.Index(args, ""); i >= 0 {
		return usageError(cmd, "%s is empty", strings.Trim(names[min(i, len(names)-1)], "[.]"))
	}
	return nil
}

func variableOf(flag *pflag.Flag) string {
	return "WINDVANE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// completeFlags takes those that were not given from their variables, and refuses any that is missing or empty.
func completeFlags(cmd *cobra.Command) error {
	var errs []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, inVariable := os.LookupEnv(variableOf(flag))
		mustHaveValue := flag.Annotations[emptyAnnotation] == nil
		switch {
		case flag.Name == "help" || flag.Name == "version":
		case flag.Changed:
			if given := flag.Value.String(); mustHaveValue && (given == "" || given == "[]") {
				errs = append(errs, fmt.Errorf("--%s is empty. Give it a value, or leave the flag out", flag.Name))
			}
		case inVariable && value == "" && mustHaveValue:
			errs = append(errs, fmt.Errorf("%s is empty. Give it a value, or unset it", variableOf(flag)))
		case inVariable:
			if err := cmd.Flags().Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variableOf(flag), err))
			}
		case flag.Annotations[cobra.BashCompOneRequiredFlag] != nil:
			errs = append(errs, usageError(cmd, "--%s is missing", flag.Name))
		}
	})
	return errors.Join(errs...)
}

// atMostOne refuses flags that exclude each other.
func atMostOne(cmd *cobra.Command, flags ...string) error {
	if given := slices.DeleteFunc(flags, func(name string) bool { return !cmd.Flags().Changed(name) }); len(given) > 1 {
		return fmt.Errorf("--%s and --%s do not go together. Give one of them", given[0], given[1])
	}
	return nil
}

func explainFlag(cmd *cobra.Command, err error) error {
	hint := ""
	if unknown, is := errors.AsType[*pflag.NotExistError](err); is && unknown.GetSpecifiedShortnames() == "" {
		var known []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		hint = spec.Suggest("--"+unknown.GetSpecifiedName(), known)
	}
	return fmt.Errorf("%w%s. See `%s --help`", err, hint, cmd.CommandPath())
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

// folder is a command's one optional argument.
func folder(args []string) (string, error) {
	dir := append(args, ".")[0]
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no folder %s. Name the one that holds clusters/", dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is a file. Name the folder that holds clusters/", dir)
	}
	return dir, nil
}
