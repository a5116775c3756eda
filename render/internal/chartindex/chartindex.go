// Package chartindex reads the index.yaml of a chart repository.
package chartindex

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"

	"gopkg.in/yaml.v3"
)

// Version is the part of an entry that finds its archive.
type Version struct {
	Version string   `yaml:"version" json:"version"`
	URLs    []string `yaml:"urls" json:"urls"`
	Digest  string   `yaml:"digest" json:"digest"`
}

// Charts has the versions of each chart, in the order of the index.
type Charts map[string][]Version

var errNoIndex = errors.New("is not a chart repository's. Use the URL that `helm repo add` takes")

// ReadFile reads an index in YAML or JSON.
func ReadFile(path string) (Charts, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return read(file)
}

func read(file io.ReadSeeker) (Charts, error) {
	for _, way := range []func(io.Reader) (Charts, error){readInPieces, readJSON, readWhole} {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		if charts, err := way(file); err == nil && charts != nil {
			return charts, nil
		}
	}
	return nil, errNoIndex
}

type index struct {
	Entries Charts `yaml:"entries" json:"entries"`
}

func readJSON(file io.Reader) (Charts, error) {
	var whole index
	err := json.NewDecoder(file).Decode(&whole)
	return whole.Entries, err
}

func readWhole(file io.Reader) (Charts, error) {
	var whole index
	err := yaml.NewDecoder(file).Decode(&whole)
	return whole.Entries, err
}

// readInPieces parses one version at a time, since parsed YAML takes twenty times
// the room of its text. It goes by the block layout that Helm writes. Any other
// layout gives it nothing or an error, as does an alias from one piece to another.
func readInPieces(file io.Reader) (charts Charts, err error) {
	var heading, piece []byte
	parsePiece := func() {
		var parsed Charts
		if err == nil && len(piece) > len(heading) {
			err = yaml.Unmarshal(piece, &parsed)
		}
		for name, versions := range parsed {
			if charts == nil {
				charts = Charts{}
			}
			charts[name] = append(charts[name], versions...)
		}
		piece = append(piece[:0], heading...)
	}
	inEntries, chartIndent, itemIndent := false, 0, 0
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 1<<20)
	for err == nil && lines.Scan() {
		line := lines.Bytes()
		text := bytes.TrimLeft(line, " ")
		switch indent := len(line) - len(text); {
		case len(text) == 0 || text[0] == '#':
		case indent == 0:
			inEntries = string(bytes.TrimSpace(text)) == "entries:"
			continue
		case !inEntries:
		case text[0] != '-' && (chartIndent == 0 || indent == chartIndent):
			parsePiece()
			chartIndent, itemIndent, piece, heading = indent, 0, piece[:0], append(bytes.Clone(line), '\n')
			if !bytes.HasSuffix(bytes.TrimSpace(text), []byte(":")) {
				// Its versions are on this line.
				heading = nil
			}
		case text[0] == '-' && (itemIndent == 0 || indent == itemIndent):
			parsePiece()
			itemIndent = indent
		}
		if inEntries {
			piece = append(append(piece, line...), '\n')
		}
	}
	parsePiece()
	return charts, errors.Join(err, lines.Err())
}
