package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"gopkg.in/yaml.v3"

	"github.com/windvane-dev/windvane/render/spec"
)

// These tests hold every page of the manual to the commands and the schema. They run nothing.

// page is what a Markdown file has that can be checked.
type page struct {
	anchors, links []string
	// spans are code inside a sentence, and blocks have the others by their language.
	spans  []string
	blocks map[string][]string
}

// manual has the pages by their paths from the root of the source.
func manual(t *testing.T) map[string]page {
	names := []string{"README.md", "example-repo/README.md"}
	require.NoError(t, fs.WalkDir(os.DirFS(sourceRoot), "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	}))
	pages := map[string]page{}
	for _, name := range names {
		pages[name] = readPage([]byte(readFile(t, filepath.Join(sourceRoot, name))))
	}
	return pages
}

// notInAnchor is what GitHub and Gitea drop from a heading.
var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

func readPage(source []byte) page {
	p := page{blocks: map[string][]string{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			first := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plainText(node, source)), ""), " ", "-")
			anchor := first
			for n := 1; slices.Contains(p.anchors, anchor); n++ {
				anchor = fmt.Sprint(first, "-", n)
			}
			p.anchors = append(p.anchors, anchor)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.spans = append(p.spans, plainText(node, source))
		case *ast.FencedCodeBlock:
			language := string(node.Language(source))
			p.blocks[language] = append(p.blocks[language], string(node.Lines().Value(source)))
		}
		return ast.WalkContinue, nil
	})
	return p
}

func plainText(node ast.Node, source []byte) (all string) {
	if leaf, is := node.(*ast.Text); is {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += plainText(child, source)
	}
	return all
}

func TestEachLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, linked := manual(t), map[string]bool{"README.md": true, "example-repo/README.md": true}
	for name, p := range pages {
		for _, link := range p.links {
			to, err := url.Parse(link)
			if !assert.NoError(t, err, name) || to.IsAbs() {
				continue
			}
			target := name
			if to.Path != "" {
				target = path.Join(path.Dir(name), to.Path)
			}
			_, err = fs.Stat(os.DirFS(sourceRoot), target)
			assert.NoError(t, err, "%s links to %s", name, link)
			assert.True(t, to.Fragment == "" || slices.Contains(pages[target].anchors, to.Fragment), "%s links to %s, which has no such heading", name, link)
			linked[target] = linked[target] || target != name
		}
	}
	for name := range pages {
		assert.True(t, linked[name], "no page links to %s", name)
	}
}

var (
	// commandLine finds the program at the start of a command, and its words up to a comment, a pipe or a redirection.
	commandLine = regexp.MustCompile(`(?m)(?:^\s*|[|&;] |\$\(|/bin/)(?:[A-Z_]+=\S* )*windvane ((?:"[^"]*"|'[^']*'|[^#|&;<>)\n])*)`)
	shellWord   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	flagName    = regexp.MustCompile(`^\[?--([a-z][a-z-]*[a-z])(?:[=\]]|$)`)
)

func TestEachCommandLineInTheManualIsOneThatWindvaneTakes(t *testing.T) {
	checked := 0
	for name, p := range manual(t) {
		script := strings.ReplaceAll(strings.Join(p.blocks["sh"], ""), "\\\n", " ")
		for _, match := range commandLine.FindAllStringSubmatch(script, -1) {
			assert.NoError(t, checkCommandLine(shellWord.FindAllString(match[1], -1)), "%s: windvane %s", name, match[1])
			checked++
		}
		for _, span := range p.spans {
			if rest, is := strings.CutPrefix(span, "windvane "); is {
				assert.NoError(t, checkMention(shellWord.FindAllString(rest, -1)), "%s: %s", name, span)
				checked++
			}
		}
	}
	assert.Greater(t, checked, 100, "the patterns find too little")
}

func checkCommandLine(words []string) error {
	cmd, rest, err := rootCommand(io.Discard, io.Discard).Find(words)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil || cmd.Flag("help").Changed {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
}

// checkMention is for a command inside a sentence, which may leave out arguments and values.
func checkMention(words []string) error {
	root := rootCommand(io.Discard, io.Discard)
	root.InitDefaultVersionFlag()
	cmd, _, err := root.Find(words)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	for _, word := range words {
		if match := flagName.FindStringSubmatch(word); match != nil && cmd.Flag(match[1]) == nil {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
		}
	}
	return nil
}

func TestTheChecksOfCommandLinesFindWhatIsWrong(t *testing.T) {
	for _, line := range []string{"stauts", "status --wacth", "pause", "status a b", "plan -o yaml", "render .", "run --repo . --interval soon"} {
		assert.Error(t, checkCommandLine(strings.Fields(line)), line)
	}
	assert.Error(t, checkMention([]string{"stauts"}))
	assert.Error(t, checkMention([]string{"plan", "[--app", "NAME]"}))
}

// The daemon passes over a variable that it does not know.
func TestEachVariableInTheManualAndTheInstallFilesIsRead(t *testing.T) {
	// These two are set for hooks.
	known := map[string]bool{"WINDVANE_OLD_VERSION": true, "WINDVANE_NEW_VERSION": true}
	var add func(cmd *cobra.Command)
	add = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { known[variableOf(flag)] = true })
		for _, inner := range cmd.Commands() {
			add(inner)
		}
	}
	add(rootCommand(io.Discard, io.Discard))
	variable := regexp.MustCompile(`\bWINDVANE_[A-Z_]*[A-Z]\b`)
	for _, name := range variable.FindAllString(runCommand().Long, -1) {
		known[name], known[name+"_FILE"] = true, true
	}

	files, _ := fs.Glob(os.DirFS(sourceRoot), "templates/install/kubernetes/*/*")
	files = append(files, "Dockerfile", "templates/install/systemd/windvane.env", "templates/install/systemd/windvane.service")
	for name := range manual(t) {
		files = append(files, name)
	}
	for _, file := range files {
		for _, name := range variable.FindAllString(readFile(t, filepath.Join(sourceRoot, file)), -1) {
			assert.True(t, known[name], "%s names %s, which nothing reads", file, name)
		}
	}
}

var hereDocument = regexp.MustCompile(`(?ms)^cat > clusters/\S+ <<'END'\n(.*?)^END$`)

func TestEachDefinitionInTheManualPassesTheSchema(t *testing.T) {
	encoded, err := spec.Schema()
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(encoded)))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	schema, err := compiler.Compile("schema.json")
	require.NoError(t, err)

	checked := 0
	for name, p := range manual(t) {
		examples := p.blocks["yaml"]
		for _, match := range hereDocument.FindAllStringSubmatch(strings.Join(p.blocks["sh"], ""), -1) {
			examples = append(examples, match[1])
		}
		for _, example := range examples {
			for decoder := yaml.NewDecoder(strings.NewReader(example)); ; {
				var value any
				if err := decoder.Decode(&value); errors.Is(err, io.EOF) || !assert.NoError(t, err, "%s:\n%s", name, example) {
					break
				}
				if fields, _ := value.(map[string]any); fields["apiVersion"] == spec.APIVersion {
					assert.NoError(t, schema.Validate(value), "%s:\n%s", name, example)
					checked++
				}
			}
		}
	}
	assert.Greater(t, checked, 20, "the patterns find too little")
}
