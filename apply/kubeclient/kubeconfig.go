package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// lookPause is the time between two looks at the files of KUBECONFIG.
const lookPause = 2 * time.Second

// FromKubeconfig uses the current context of a kubeconfig that came from the
// repo. Repo content is data, so it may name no file, and may run only the
// commands in allowExec.
func FromKubeconfig(text string, allowExec []string) (*Client, error) {
	loaded, err := clientcmd.Load([]byte(text))
	if err != nil {
		// The parser's error can quote the text.
		return nil, errors.New("the value is not a kubeconfig. It must be the whole file, as `kubectl config view --minify --flatten` prints it")
	}
	if loaded.CurrentContext == "" && len(loaded.Contexts) == 1 {
		for name := range loaded.Contexts {
			loaded.CurrentContext = name
		}
	}
	if err := clientcmdapi.MinifyConfig(loaded); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if err := checkSelfContained(loaded, allowExec); err != nil {
		return nil, err
	}
	config, err := restConfig(loaded, "")
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return FromConfig(config)
}

func checkSelfContained(config *clientcmdapi.Config, allowExec []string) error {
	namesFile := errors.New("the kubeconfig names a file on the daemon's machine. Embed it with `kubectl config view --minify --flatten`")
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return namesFile
		}
	}
	for _, user := range config.AuthInfos {
		switch {
		case user.ClientCertificate != "" || user.ClientKey != "" || user.TokenFile != "":
			return namesFile
		case user.AuthProvider != nil:
			return errors.New("the kubeconfig uses an auth-provider. Use a token or a client certificate")
		case user.Exec != nil && !slices.Contains(allowExec, user.Exec.Command):
			return fmt.Errorf("the kubeconfig runs the command %q. If you trust it with any arguments and variables, start the daemon with --allow-exec for it", user.Exec.Command)
		}
	}
	return nil
}

// restConfig takes "" for the current context.
func restConfig(loaded *clientcmdapi.Config, context string) (*rest.Config, error) {
	return clientcmd.NewNonInteractiveClientConfig(*loaded, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

// ownRules find the process's own KUBECONFIG, and move no file.
func ownRules() *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	return rules
}

// origin is one context of KUBECONFIG, with the certificates that it names.
type origin struct {
	content *clientcmdapi.Config
	files   []string
}

func loadOrigin(context string) (*origin, error) {
	rules := ownRules()
	content, err := rules.Load()
	if err != nil {
		return nil, err
	}
	if content.Contexts[context] == nil {
		return nil, fmt.Errorf("the daemon's KUBECONFIG has no context %q. Check the name with `kubectl config get-contexts`", context)
	}
	content.CurrentContext = context
	if err := clientcmdapi.MinifyConfig(content); err != nil {
		return nil, fmt.Errorf("the daemon's KUBECONFIG: %w", err)
	}
	files := rules.GetLoadingPrecedence()
	for _, cluster := range content.Clusters {
		files = append(files, cluster.CertificateAuthority)
	}
	for _, user := range content.AuthInfos {
		files = append(files, user.ClientCertificate, user.ClientKey)
	}
	return &origin{content, files}, clientcmdapi.FlattenConfig(content)
}

// FromContext uses a context of the process's own KUBECONFIG.
func FromContext(name string) (*Client, error) {
	found, err := loadOrigin(name)
	if err != nil {
		return nil, err
	}
	config, err := restConfig(found.content.DeepCopy(), name)
	if err != nil {
		return nil, err
	}
	c, err := FromConfig(config)
	if err != nil {
		return nil, err
	}
	c.origin = found
	return c, nil
}

// Outdated reports whether the client was made from a context of KUBECONFIG that now says something else.
// One that cannot be read says nothing: it may be half written.
func (c *Client) Outdated() bool {
	if c.origin == nil {
		return false
	}
	now, err := loadOrigin(c.origin.content.CurrentContext)
	return err == nil && !reflect.DeepEqual(now.content, c.origin.content)
}

// TellWhenOutdated calls tell after each change of a file that leaves the client outdated, until the context ends.
func (c *Client) TellWhenOutdated(ctx context.Context, tell func()) {
	for last := ""; c.origin != nil && ctx.Err() == nil; {
		// A fleet's kubeconfig is too large to parse for each of its clusters at each look.
		now := ""
		for _, file := range c.origin.files {
			if info, err := os.Stat(file); err == nil {
				now += fmt.Sprintln(file, info.ModTime(), info.Size())
			}
		}
		if now != last && c.Outdated() {
			tell()
		}
		last = now
		select {
		case <-ctx.Done():
		case <-time.After(lookPause):
		}
	}
}
