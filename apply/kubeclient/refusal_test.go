package kubeclient

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/transport"
)

func TestATokenThatAnInnerTransportAddsIsHiddenInARefusal(t *testing.T) {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "refused: "+r.Header.Get("Authorization"), http.StatusForbidden)
	}))
	defer gateway.Close()
	slots := make(Slots, 1)
	client := http.Client{Transport: limiter{transport.NewBearerAuthRoundTripper("the-token", gateway.Client().Transport), &slots}}

	response, err := client.Get(gateway.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Equal(t, "refused: Bearer *********\n", string(body))
}
