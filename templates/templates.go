// Package templates has the files that Windvane writes out for its users.
package templates

import (
	"bytes"
	"embed"
	"encoding/json"
	"io/fs"
	"strings"
	"text/template"
)

//go:embed all:starter
var starter embed.FS

// Starter returns the files of a new cluster repo, whose first cluster is reached
// by a kubeconfig context and whose secrets are encrypted to age recipients.
func Starter(kubeContext string, recipients []string) (map[string][]byte, error) {
	// A JSON string is a YAML string, whatever is in it.
	quote := func(text string) string {
		quoted, _ := json.Marshal(strings.ReplaceAll(text, "${{", "$${{"))
		return string(quoted)
	}
	values := struct{ Context, Recipients string }{quote(kubeContext), quote(strings.Join(recipients, ","))}
	files := map[string][]byte{}
	err := fs.WalkDir(starter, "starter", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		// References have the usual delimiters.
		parsed, err := template.New(entry.Name()).Delims("<<", ">>").ParseFS(starter, name)
		if err != nil {
			return err
		}
		var content bytes.Buffer
		err = parsed.Execute(&content, values)
		files[strings.TrimPrefix(name, "starter/")] = content.Bytes()
		return err
	})
	return files, err
}
