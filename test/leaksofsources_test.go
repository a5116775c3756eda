package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoSecretInASourcesAddressLeaks(t *testing.T) {
	s := newScenario(t)
	other := s.serveOtherRepo()
	other.push(files{"apps/shop/a.yaml": "broken: ["})
	s.encrypt("secrets/access.yaml", threeWays("address"))
	withUser := strings.Replace(other.url, "//", "//${{ secrets.access.plain }}@", 1)
	s.write(files{
		"clusters/cluster.yaml": cluster(),
		"clusters/shop.yaml":    app("shop", `source: {repo: "`+withUser+`", ref: main, token: "${{ secrets.git.token }}"}`),
		"clusters/chart.yaml":   ownApp("chart", `chart: {repo: "https://127.0.0.1:1/${{ secrets.access.plain }}", name: shop, version: 1.0.0}`),
	})

	report := s.windvane(1, "validate")

	for _, text := range []string{"is not pinned", "was not checked", "other.git//apps/shop/a.yaml:"} {
		assert.Contains(t, report, text)
	}
	s.requireHidden(stem)
}
