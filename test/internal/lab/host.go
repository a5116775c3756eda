//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// These capabilities act on the machine as a whole.
	dropped     = "-sys_time,-sys_module,-sys_rawio,-syslog"
	searchPath  = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	bootTimeout = 2 * time.Minute
)

// Host is a freshly installed Debian 12 server. A failure to boot or stop it fails the lab's test.
type Host struct {
	Name          string
	Address       string // on its eth0
	PublicAddress string // as other networks see it. Without NAT it is Address
	SSHPort       int    // at PublicAddress
	HostKey       string // its ed25519 key, as in authorized_keys

	lab           *Lab
	network       *network
	number        byte
	authorizedKey string
	homes         string // of the users who get authorizedKey

	mu   sync.Mutex
	init *os.Process // nil while the host is off
	gone chan struct{}
}

// Run runs bash as root in the host, and returns its stdout. It does not go through the network.
func (h *Host) Run(script string) (string, error) {
	h.mu.Lock()
	running := h.running()
	init := h.init
	h.mu.Unlock()
	if !running {
		return "", fmt.Errorf("%s is off", h.Name)
	}
	command := exec.Command("nsenter", "--target", strconv.Itoa(init.Pid), "--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup",
		"setpriv", "--bounding-set", dropped, "bash", "-c", script)
	command.Env = []string{searchPath, "HOME=/root", "USER=root"}
	// What the script leaves in the background may hold its output open.
	command.WaitDelay = 5 * time.Second
	out, err := output(command)
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return out, fmt.Errorf("%s: %w", h.Name, err)
	}
	return out, nil
}

// Kill cuts the power. The disk stays.
func (h *Host) Kill() {
	h.lab.t.Helper()
	require.NoError(h.lab.t, h.powerOff())
}

// Start boots a host that is off, with the disk and the address that it had.
func (h *Host) Start() {
	h.lab.t.Helper()
	require.NoError(h.lab.t, h.powerOn())
}

// Wipe boots a fresh disk at the same address, with new host keys and a new machine-id.
func (h *Host) Wipe() {
	h.lab.t.Helper()
	h.Kill()
	require.NoError(h.lab.t, os.RemoveAll(h.disk()))
	h.Start()
}

func (h *Host) powerOff() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.halt(); err != nil {
		return fmt.Errorf("stopping %s: %w", h.Name, err)
	}
	return nil
}

func (h *Host) powerOn() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running() {
		return fmt.Errorf("%s is on already", h.Name)
	}
	// A host that shut itself down has left its cgroups.
	if err := h.halt(); err != nil {
		return fmt.Errorf("stopping %s: %w", h.Name, err)
	}
	if err := h.boot(); err != nil {
		return fmt.Errorf("booting %s: %w", h.Name, err)
	}
	return nil
}

// id names the host's cgroups, its folder and its port on the bridge.
func (h *Host) id() string { return fmt.Sprintf("%s-%d", h.network.bridge, h.number) }

func (h *Host) disk() string { return filepath.Join(h.lab.dir, h.id()) }

func (h *Host) running() bool {
	select {
	case <-h.gone:
		return false
	default:
		return h.init != nil
	}
}

func (h *Host) boot() error {
	if err := os.MkdirAll(h.disk(), 0o700); err != nil {
		return err
	}
	console, err := os.Create(filepath.Join(h.disk(), "console"))
	if err != nil {
		return err
	}
	defer console.Close()

	command := shell(context.Background(), script("boot.sh"))
	command.Dir, command.Stdout, command.Stderr = h.disk(), console, console
	command.Env = []string{
		searchPath, "NAME=" + h.Name, "ADDRESS=" + h.Address, "GATEWAY=" + h.network.gateway(), "APT=" + h.lab.aptURL,
		"AUTHORIZED_KEY=" + h.authorizedKey, "HOMES=" + h.homes, "LOWER=" + piece("root"), "CGROUP=" + h.id(), "DROP=" + dropped,
	}
	command.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	plugged, err := command.StdinPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	gone := make(chan struct{})
	h.init, h.gone = command.Process, gone
	go func() {
		_ = command.Wait()
		close(gone)
	}()

	if err := h.connect(plugged); err != nil {
		log, _ := os.ReadFile(console.Name())
		return fmt.Errorf("%w\n%s", err, log)
	}
	key, err := os.ReadFile(filepath.Join(h.disk(), "upper/etc/ssh/ssh_host_ed25519_key.pub"))
	h.HostKey = strings.TrimSpace(string(key))
	return err
}

// connect plugs the host into the bridge, tells its boot script so, and waits for sshd.
func (h *Host) connect(plugged io.Writer) error {
	mtu := strconv.Itoa(h.network.mtu)
	err := ip("link", "add", h.id(), "mtu", mtu, "master", h.network.bridge, "up", "type", "veth",
		"peer", "name", "eth0", "mtu", mtu, "address", h.network.subnet.mac(h.number), "netns", strconv.Itoa(h.init.Pid))
	if err != nil {
		return err
	}
	if _, err := io.WriteString(plugged, "\n"); err != nil {
		return err
	}
	timeout := time.After(bootTimeout)
	for !h.listens() {
		select {
		case <-h.gone:
			return errors.New("it stopped")
		case <-timeout:
			return fmt.Errorf("sshd did not answer in %s", bootTimeout)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

// listens does not connect, since the host may have a firewall.
func (h *Host) listens() bool {
	sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", h.init.Pid))
	return strings.Contains(string(sockets), " 00000000:0016 00000000:0000 0A ")
}

func (h *Host) halt() error {
	if h.init == nil {
		return nil
	}
	// The cable goes first, so that peers hear nothing, as after a power cut. If the host
	// shut itself down, the link may be gone already.
	_ = ip("link", "delete", h.id())
	if err := h.init.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	if _, err := output(shell(context.Background(), `remove_cgroups "$1"`, h.id())); err != nil {
		return err
	}
	<-h.gone
	h.init = nil
	return nil
}
