package kubeclient

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Home is the namespace in which replicas keep what they share. It names files
// and holds no credential, so that OpenTofu and other processes can be given it.
type Home struct {
	Kubeconfigs []string
	Context     string
	Namespace   string
}

// FindHome uses a context of KUBECONFIG. With none named, it uses the pod's service
// account, for which it writes a kubeconfig in dir, or else the current context.
// The namespace, if empty, is the pod's or the context's.
func FindHome(context, namespace, dir string) (Home, error) {
	if pod, err := rest.InClusterConfig(); context == "" && err == nil {
		return podHome(pod, namespace, dir)
	}
	rules := ownRules()
	loaded, err := rules.Load()
	if err != nil {
		return Home{}, err
	}
	home := Home{Context: cmp.Or(context, loaded.CurrentContext)}
	if home.Context == "" {
		return home, errors.New("this is no pod with a service account, and KUBECONFIG has no current context. Name one with --store-context")
	} else if loaded.Contexts[home.Context] == nil {
		return home, fmt.Errorf("KUBECONFIG has no context %q. Check the name with `kubectl config get-contexts`", home.Context)
	}
	if home.Namespace = cmp.Or(namespace, loaded.Contexts[home.Context].Namespace); home.Namespace == "" {
		return home, fmt.Errorf("the context %q has no namespace. Name the store's with --store-namespace", home.Context)
	}
	for _, file := range rules.GetLoadingPrecedence() {
		if file, err = filepath.Abs(file); err != nil {
			return home, err
		}
		home.Kubeconfigs = append(home.Kubeconfigs, file)
	}
	return home, nil
}

func podHome(pod *rest.Config, namespace, dir string) (Home, error) {
	own, err := os.ReadFile(filepath.Join(filepath.Dir(pod.BearerTokenFile), "namespace"))
	if err != nil && namespace == "" {
		return Home{}, fmt.Errorf("%w. Name the store's namespace with --store-namespace", err)
	}
	file, err := filepath.Abs(filepath.Join(dir, "pod.kubeconfig"))
	if err != nil {
		return Home{}, err
	}
	home := Home{Kubeconfigs: []string{file}, Context: "pod", Namespace: cmp.Or(namespace, strings.TrimSpace(string(own)))}
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"pod": {Server: pod.Host, CertificateAuthority: pod.CAFile}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"pod": {TokenFile: pod.BearerTokenFile}},
		Contexts:  map[string]*clientcmdapi.Context{"pod": {Cluster: "pod", AuthInfo: "pod"}},
	})
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return Home{}, err
	}
	return home, renameio.WriteFile(file, content, 0o600)
}

// Config reaches the home's API server. Its requests have no time limit but their context's.
func (h Home) Config() (*rest.Config, error) {
	loaded, err := (&clientcmd.ClientConfigLoadingRules{Precedence: h.Kubeconfigs}).Load()
	if err != nil {
		return nil, err
	}
	config, err := restConfig(loaded, h.Context)
	if err != nil {
		return nil, err
	}
	config.QPS, config.UserAgent, config.WarningHandlerWithContext = -1, "windvane", rest.NoWarnings{}
	return config, nil
}
