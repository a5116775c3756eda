package hosts

import (
	"context"
	"encoding/base64"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/windvane-dev/windvane/render/spec"
)

// Facts are what a host says of itself.
type Facts struct {
	// OS is as in os-release, such as "debian 12". Arch is as in uname.
	OS, Arch            string
	Hostname, MachineID string
	Systemd             bool
	CPUs, MemoryMiB     int
	// Skew is how far its clock is at least from this one.
	Skew      time.Duration
	Addresses []netip.Addr
	// MTUs has that of each address's link.
	MTUs map[netip.Addr]int
	// MeshKey is the public one.
	MeshKey string
	// Dialled is the address that the daemon has connected to. It is not valid behind a bastion.
	Dialled netip.Addr
	// From and At are the two ends of the SSH connection, as the host sees them.
	From netip.Addr
	At   netip.AddrPort

	Owner Owner
	// Membership is empty until kubeadm has finished on it.
	Membership Membership
	// Plane is the version that a control plane's pods were last upgraded to, or empty.
	// APIServer is that of the one manifest, which an upgrade that has failed may have left ahead.
	Plane, APIServer spec.Version
	Certificates     Certificates
	// Leftovers names a file of any Kubernetes node, whoever made it.
	Leftovers string
	// OtherEtcd names a file in the folder of a stacked etcd that Windvane has not put there.
	OtherEtcd string
	Parts     map[string]PartState
}

// Membership is what a host has joined as.
type Membership struct {
	Name    string    `json:"name"`
	Role    spec.Role `json:"role"`
	Address string    `json:"address"`
}

func (m Membership) words() []string { return []string{m.Name, string(m.Role), m.Address} }

// PartState is how a part stands on a host.
type PartState struct {
	// Digest is empty for a part that was begun and not finished.
	Digest string
	// Drifted is set if a file has changed since, or what it started has stopped.
	Drifted bool
}

// Inspect changes nothing. It waits for any script that is still at work on the host.
func (h *Host) Inspect(ctx context.Context) (Facts, error) {
	before := time.Now()
	output, err := h.run(ctx, script{frame: frameLook, name: "inspect"})
	if err != nil {
		return Facts{}, err
	}
	facts, err := parseFacts(output, before, time.Now())
	facts.Dialled = h.server.dialled()
	return facts, err
}

// AwaitBoot waits for a new machine to let Windvane in, and to finish its first boot.
func (h *Host) AwaitBoot(ctx context.Context) (err error) {
	for {
		_, failure := h.run(ctx, script{frame: frameLook, name: "booted"})
		if failure == nil {
			return nil
		} else if ctx.Err() == nil || err == nil {
			// Its key, its user and that one's sudo may each come late.
			err = failure
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(reconnectPause / 2):
		}
	}
}

// SeenByBastion is the address that the host's bastion sees Windvane at. It is not valid if the bastion does not say.
func (h *Host) SeenByBastion(ctx context.Context) netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout+2*handshakeTimeout)
	defer cancel()
	output, _, _ := h.server.via.execute(ctx, `printf '\nfact connection %s\nfact end\n' "$SSH_CONNECTION"`, nil)
	facts, _ := parseFacts(output, time.Time{}, time.Time{})
	return facts.From
}

var partName = regexp.MustCompile(`^[a-z][-a-z0-9]{0,62}$`)

// These are far above what a host has: its longest fact is a certificate.
const longestFact, mostParts = 16 << 10, 100

// parseFacts passes over lines that it does not know: a login can print anything.
func parseFacts(output string, before, after time.Time) (Facts, error) {
	facts, complete := Facts{Parts: map[string]PartState{}, MTUs: map[netip.Addr]int{}}, false
	for line := range strings.Lines(output) {
		line, isFact := strings.CutPrefix(line, "fact ")
		if !isFact {
			continue
		}
		// Passing over such a fact could make a host that is in use look free.
		if len(line) > longestFact || len(facts.Parts) > mostParts {
			return Facts{}, errors.New("it says more of itself than a host has to say. Check what is in /var/lib/windvane-node")
		}
		name, value, _ := strings.Cut(strings.TrimSpace(strings.ToValidUTF8(line, "?")), " ")
		words := append(strings.Fields(value), "", "", "", "")
		number, _ := strconv.Atoi(words[0])
		switch name {
		case "os":
			facts.OS = value
		case "arch":
			facts.Arch = value
		case "hostname":
			facts.Hostname = value
		case "machine-id":
			facts.MachineID = value
		case "systemd":
			facts.Systemd = true
		case "cpus":
			facts.CPUs = number
		case "memory-kib":
			facts.MemoryMiB = number / 1024
		case "clock":
			clock := time.Unix(int64(number), 0)
			facts.Skew = max(0, clock.Sub(after), before.Sub(clock.Add(time.Second)))
		case "address":
			if address, err := netip.ParseAddr(words[0]); err == nil {
				facts.Addresses = append(facts.Addresses, address)
				facts.MTUs[address], _ = strconv.Atoi(words[1])
			}
		case "mesh-key":
			// It goes into the files of the other hosts, and decoding passes over line breaks.
			if key, err := base64.StdEncoding.DecodeString(value); err == nil && len(key) == meshKeySize {
				facts.MeshKey = base64.StdEncoding.EncodeToString(key)
			}
		case "connection":
			from, _ := netip.ParseAddr(words[0])
			at, _ := netip.ParseAddr(words[2])
			port, _ := strconv.ParseUint(words[3], 10, 16)
			facts.From, facts.At = from.Unmap().WithZone(""), netip.AddrPortFrom(at.Unmap().WithZone(""), uint16(port))
		case "owner":
			facts.Owner = Owner{ID: words[0], Cluster: words[1]}
		case "joined":
			facts.Membership = Membership{Name: words[0], Role: spec.Role(words[1]), Address: words[2]}
		case "plane":
			facts.Plane = spec.Version(value)
		case "api-server":
			facts.APIServer = spec.Version(value)
		case "renewing":
			facts.Certificates.Renew = time.Unix(0, 0)
		case "certificate":
			facts.Certificates.take(value)
		case "leftovers":
			facts.Leftovers = value
		case "other-etcd":
			facts.OtherEtcd = value
		case "part":
			// A folder with another name is not Windvane's to take away.
			if partName.MatchString(words[0]) && slices.Contains([]string{"begun", "sound", "drifted"}, words[1]) {
				facts.Parts[words[0]] = PartState{Drifted: words[1] == "drifted", Digest: words[2]}
			}
		case "end":
			complete = true
		}
	}
	if !complete {
		return Facts{}, errors.New("the login ran something else than it was given: " + tail(output) + ". Use a user with an ordinary shell")
	}
	return facts, nil
}
