package hosts

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/windvane-dev/windvane/render/spec"
)

// These parts matter to the cluster as a whole.
const (
	Kubelet      = "kubelet"
	ControlPlane = "control-plane"
	APIProxy     = "api-proxy"
	Mesh         = "mesh"
	// tcpBalancer checks the targets of udpBalancer too.
	tcpBalancer, udpBalancer = "balancer", "udp-balancer"
	// PodNetwork can be made only once a node has its range.
	PodNetwork = "pod-network"
)

// partOrder has each part after those that it needs.
var partOrder = []string{
	"proxy", "trust", "packages", "kernel", "firewall", "time", "syslog", "accounts", "ipv6", "snap", "iscsi",
	Mesh, tcpBalancer, udpBalancer, "binaries", "containerd", APIProxy, Kubelet, ControlPlane, PodNetwork,
}

// Part is one concern of a node: some files, and the script that puts them to use.
type Part struct {
	Name string
	// Inputs are the settings that it is made from. A host keeps a part while they stay, so
	// a new Windvane with other files changes nothing. They may hold secrets.
	Inputs string
	// Disruptive is set if it restarts what the cluster depends on.
	Disruptive bool
	undoable   bool
	files      []file
}

// LinksPeers reports whether it is one by which a machine reaches the others, and they reach it.
func (p Part) LinksPeers() bool {
	return slices.Contains([]string{"firewall", Mesh, APIProxy, PodNetwork, tcpBalancer, udpBalancer}, p.Name)
}

type file struct {
	path    string
	mode    fs.FileMode
	content string
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"join": strings.Join, "json": asJSON[any],
	"sum": func(text spec.Certificates) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) },
}).ParseFS(embedded, "files/*"))

func asJSON[T any](value T) string {
	encoded, _ := json.Marshal(value) // only plain data is passed
	return string(encoded)
}

// fill panics on a fault in a template, which no definition can cause.
func fill[T any](name string, data T) string {
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, data); err != nil {
		panic(err)
	}
	return text.String()
}

// verbatim is a file that is the same on all hosts.
func verbatim(path, name string) file { return file{path, 0o644, fill(name, struct{}{})} }

func unit(name string) file { return verbatim("/etc/systemd/system/"+name, name) }

func newPart[T any](name string, inputs T, files ...file) Part {
	return Part{Name: name, Inputs: asJSON(inputs), files: files}
}

func (p Part) disruptive() Part {
	p.Disruptive, p.undoable = true, true
	return p
}

func withFiles(v variables, files []file) variables {
	v["paths"], v["modes"], v["contents"] = nil, nil, nil
	for _, f := range files {
		v["paths"], v["modes"] = append(v["paths"], f.path), append(v["modes"], strconv.FormatUint(uint64(f.mode), 8))
		v["contents"] = append(v["contents"], base64.StdEncoding.EncodeToString([]byte(f.content)))
	}
	return v
}

// Apply puts a part in place, under a digest of its inputs. If a disruptive one, or a
// balancer, does not come up, what the host had before is put back, and from then on it fails untried, unless again is set.
func (h *Host) Apply(ctx context.Context, owner Owner, part Part, digest string, again bool) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "part", uses: []string{"parts/" + part.Name}, variables: withFiles(variables{
		"part": {part.Name}, "digest": {digest}, "undoable": {strconv.FormatBool(part.undoable)}, "again": {strconv.FormatBool(again)},
	}, part.files)})
}

// Remove takes a part away.
func (h *Host) Remove(ctx context.Context, owner Owner, name string) error {
	return h.change(ctx, owner, script{frame: frameRelease, name: "part", uses: []string{"parts/" + name}, variables: variables{"part": {name}, "digest": {""}, "again": {"false"}}})
}

// Reset takes away all that a cluster has put on a host, but for its packages.
// It does nothing to a host that is not the owner's.
func (h *Host) Reset(ctx context.Context, owner Owner) error {
	if err := h.Leave(ctx, owner); err != nil {
		return err
	}
	for _, name := range slices.Backward(partOrder) {
		if err := h.Remove(ctx, owner, name); err != nil {
			return fmt.Errorf("remove %s: %w", name, err)
		}
	}
	return h.change(ctx, owner, script{frame: frameRelease, name: "disown"})
}
