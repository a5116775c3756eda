package forges

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"text/template"
	"time"

	"code.gitea.io/sdk/gitea"

	"github.com/windvane-dev/windvane/test/internal/bed"
)

//go:embed gitea.ini
var giteaConfig string

const (
	// Owner is Gitea's administrator, who owns the organisation.
	Owner Role = "owner"

	organisation  = "acme"
	giteaPassword = "the-gitea-password"
)

// botScopes are those that docs/gitea.md names.
var botScopes = []gitea.AccessTokenScope{"write:repository", "write:issue", "read:user"}

// Gitea is a real server, which the tests of a package share.
type Gitea struct {
	URL string

	process *os.Process
	exited  chan struct{}
	tokens  map[Role]string
	repos   atomic.Int64
}

// StartGitea keeps its files in dir, and returns once the accounts are there.
func StartGitea(dir string) (*Gitea, error) {
	g := &Gitea{exited: make(chan struct{}), tokens: map[Role]string{}}
	config, err := g.configure(dir)
	if err != nil {
		return nil, err
	}
	env := bed.Env(dir, "GITEA_WORK_DIR="+dir)
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", string(Owner), "--password", giteaPassword, "--email", "owner@example.com", "--must-change-password=false"},
	} {
		if out, err := bed.Run(dir, env, "gitea", append([]string{"--config", config}, args...)...); err != nil {
			return nil, fmt.Errorf("%w%s", err, out)
		}
	}
	if err := g.serve(dir, config, env); err != nil {
		return nil, err
	}
	if err := g.populate(); err != nil {
		return nil, errors.Join(err, g.Stop())
	}
	return g, nil
}

func (g *Gitea) configure(dir string) (file string, err error) {
	me, err := user.Current()
	if err != nil {
		return "", err
	}
	// Gitea's Git hooks call back to it, so it must know its port beforehand.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	g.URL = "http://" + listener.Addr().String()

	var text bytes.Buffer
	err = template.Must(template.New("").Parse(giteaConfig)).Execute(&text, struct {
		User, Dir string
		Port      int
	}{me.Username, dir, listener.Addr().(*net.TCPAddr).Port})
	file = filepath.Join(dir, "app.ini")
	return file, errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(file, text.Bytes(), 0o600))
}

func (g *Gitea) serve(dir, config string, env []string) error {
	program, err := bed.Tool("gitea")
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "gitea.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(program, "--config", config, "web")
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, env, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return err
	}
	g.process = command.Process
	go func() {
		_ = command.Wait() // it ends by a signal
		close(g.exited)
	}()

	for timeout := time.After(patience); ; {
		if _, _, err := g.client().ServerVersion(); err == nil {
			return nil
		}
		select {
		case <-time.After(pause):
			continue
		case <-g.exited:
		case <-timeout:
		}
		text, _ := os.ReadFile(log.Name())
		return errors.Join(fmt.Errorf("gitea did not start: %s", text), g.Stop())
	}
}

func (g *Gitea) populate() error {
	owner := g.client(gitea.SetBasicAuth(string(Owner), giteaPassword))
	for _, role := range []Role{Owner, Bot, Author, Reviewer, Stranger} {
		name, scopes := string(role), []gitea.AccessTokenScope{gitea.AccessTokenScopeAll}
		if role == Bot {
			scopes = botScopes
		}
		if role != Owner {
			account := gitea.CreateUserOption{Username: name, Email: name + "@example.com", Password: giteaPassword, MustChangePassword: new(false)}
			if _, _, err := owner.AdminCreateUser(account); err != nil {
				return fmt.Errorf("create %s: %w", role, err)
			}
		}
		token, err := g.NewToken(role, scopes...)
		if err != nil {
			return err
		}
		g.tokens[role] = token
	}
	_, _, err := owner.CreateOrg(gitea.CreateOrgOption{Name: organisation, Visibility: gitea.VisibleTypePublic})
	return err
}

// NewToken makes one more for a role.
func (g *Gitea) NewToken(role Role, scopes ...gitea.AccessTokenScope) (string, error) {
	token, _, err := g.client(gitea.SetBasicAuth(string(role), giteaPassword)).CreateAccessToken(gitea.CreateAccessTokenOption{Name: rand.Text(), Scopes: scopes})
	if err != nil {
		return "", fmt.Errorf("make a token for %s: %w", role, err)
	}
	return token.Token, nil
}

// As is for what a [Site] cannot do.
func (g *Gitea) As(role Role) *gitea.Client { return g.client(gitea.SetToken(g.tokens[role])) }

func (g *Gitea) client(options ...gitea.ClientOption) *gitea.Client {
	// With no version to probe for, this cannot fail.
	client, _ := gitea.NewClient(g.URL, append(options, gitea.SetGiteaVersion(""), gitea.SetHTTPClient(&http.Client{Timeout: patience}))...)
	return client
}

// Stop kills the server, as nothing that it holds is kept.
func (g *Gitea) Stop() error {
	select {
	case <-g.exited:
		return nil
	default:
	}
	err := g.process.Kill()
	<-g.exited
	return err
}
