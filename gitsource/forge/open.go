package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Open checks the options, and sends nothing: the daemon must start while the
// forge is down.
func Open(options Options) (Forge, error) {
	if !slices.Contains([]string{"github", "gitlab", "gitea", "forgejo"}, options.Kind) {
		return nil, fmt.Errorf("unknown forge %q. Set --forge to github, gitlab, gitea or forgejo", options.Kind)
	}
	at, err := locate(options)
	if err != nil {
		return nil, err
	}
	options.HTTP = cmp.Or(options.HTTP, &http.Client{Timeout: time.Minute})
	options.Token = strings.TrimSpace(options.Token)
	isApp := options.AppID != 0 || len(options.AppKey) > 0
	switch {
	case isApp && options.Kind != "github":
		return nil, errors.New("--github-app-id and WINDVANE_GITHUB_APP_KEY are for --forge github. Leave them out, and set WINDVANE_FORGE_TOKEN")
	case isApp:
		return openGitHubApp(at, options)
	case options.Token == "":
		return nil, errors.New("the forge needs a token. Set WINDVANE_FORGE_TOKEN, or for a GitHub App --github-app-id and WINDVANE_GITHUB_APP_KEY")
	case options.Kind == "github":
		return openGitHub(at, options.HTTP, fixedToken(options.Token))
	case options.Kind == "gitlab":
		return openGitLab(at, newTransport(options.HTTP, fixedToken(options.Token)))
	}
	return openGitea(at, newTransport(options.HTTP, fixedToken(options.Token))), nil
}
