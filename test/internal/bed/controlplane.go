package bed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ControlPlane is etcd, kube-apiserver and kube-controller-manager. It has no
// nodes, so pods stay Pending.
type ControlPlane struct {
	Config *rest.Config
	// Kubeconfig is the file of an administrator.
	Kubeconfig string

	plane       envtest.ControlPlane
	controllers *exec.Cmd
	complaints  bytes.Buffer
}

// StartControlPlane keeps its files in dir. It needs no root.
func StartControlPlane(dir string) (*ControlPlane, error) {
	c, err := StartAPIServer(dir, nil)
	if err != nil {
		return nil, err
	}
	if err := c.startControllers(dir); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// StartAPIServer leaves out the controller manager. The flags are kube-apiserver's.
func StartAPIServer(dir string, flags map[string]string) (*ControlPlane, error) {
	log.SetLogger(logr.Discard())
	etcd, etcdErr := Tool("etcd")
	apiServer, apiErr := Tool("kube-apiserver")
	kubectl, kubectlErr := Tool("kubectl")
	certs := filepath.Join(dir, "certs")
	if err := errors.Join(etcdErr, apiErr, kubectlErr, os.MkdirAll(certs, 0o700)); err != nil {
		return nil, err
	}

	c := &ControlPlane{Kubeconfig: filepath.Join(dir, "kubeconfig")}
	c.plane.KubectlPath = kubectl
	c.plane.Etcd = &envtest.Etcd{Path: etcd, DataDir: filepath.Join(dir, "etcd"), StartTimeout: 2 * time.Minute, StopTimeout: time.Minute}
	c.plane.APIServer = &envtest.APIServer{Path: apiServer, CertDir: certs, StartTimeout: 2 * time.Minute, StopTimeout: time.Minute}
	c.plane.APIServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.96.0.0/16").Set("shutdown-watch-termination-grace-period", "1s")
	for name, value := range flags {
		c.plane.APIServer.Configure().Set(name, value)
	}
	if err := c.plane.Start(); err != nil {
		return nil, err
	}
	if err := c.addAdmin(); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// AddUser returns the login of a user with no rights.
func (c *ControlPlane) AddUser(name string) (*rest.Config, error) {
	user, err := c.plane.AddUser(envtest.User{Name: name}, nil)
	if err != nil {
		return nil, err
	}
	return user.Config(), nil
}

func (c *ControlPlane) addAdmin() error {
	admin, err := c.plane.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, &rest.Config{QPS: -1})
	if err != nil {
		return err
	}
	kubeconfig, err := admin.KubeConfig()
	if err != nil {
		return err
	}
	c.Config = admin.Config()
	return os.WriteFile(c.Kubeconfig, kubeconfig, 0o600)
}

func (c *ControlPlane) startControllers(dir string) error {
	manager, err := Tool("kube-controller-manager")
	if err != nil {
		return err
	}
	command := exec.Command(manager, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--service-account-private-key-file="+filepath.Join(dir, "certs", "sa-signer.key"),
		"--flex-volume-plugin-dir="+filepath.Join(dir, "flex"), "--kube-api-qps=500", "--kube-api-burst=500")
	// Ctrl-C must reach only the program that stops these in order.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Stderr = &c.complaints
	if err := command.Start(); err != nil {
		return err
	}
	c.controllers = command
	return nil
}

// Stop ends all three. It is an error if the controller manager had exited, which otherwise shows only as workloads that never start.
func (c *ControlPlane) Stop() (err error) {
	if c.controllers != nil {
		_ = c.controllers.Process.Kill()
		if _ = c.controllers.Wait(); c.controllers.ProcessState.Exited() {
			said := c.complaints.Bytes()
			err = fmt.Errorf("kube-controller-manager had ended with %s. Its log ends:\n%s", c.controllers.ProcessState, said[max(0, len(said)-4000):])
		}
	}
	return errors.Join(err, c.plane.Stop())
}
