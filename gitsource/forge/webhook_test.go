package forge

import (
	"encoding/hex"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return header
}

// These are the examples in GitHub's docs and in Atlassian's.
const (
	exampleSecret = "It's a Secret to Everybody"
	githubBody    = "Hello, World!"
	githubSum     = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	atlassianBody = "Hello World!"
	atlassianSum  = "a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9"
	// githubSHA1 is right for githubBody.
	githubSHA1 = "sha1=01dc10d0c83e72ed246219cdd91669667fe2ca59"
)

func TestEachServicesSignatureIsOfTheBodyAndTheSecret(t *testing.T) {
	for name, delivery := range map[string]struct {
		header http.Header
		body   string
	}{
		"GitHub":    {headers("X-Hub-Signature-256", "sha256="+githubSum, "X-Hub-Signature", githubSHA1), githubBody},
		"Gitea":     {headers("X-Gitea-Signature", githubSum, "X-GitHub-Event", "push"), githubBody},
		"Forgejo":   {headers("X-Forgejo-Signature", githubSum), githubBody},
		"Bitbucket": {headers("X-Hub-Signature", "sha256="+atlassianSum), atlassianBody},
	} {
		assert.True(t, VerifyWebhook(delivery.header, []byte(delivery.body), exampleSecret), name)
		assert.False(t, VerifyWebhook(delivery.header, []byte(delivery.body+"\n"), exampleSecret), name)
		assert.False(t, VerifyWebhook(delivery.header, []byte(delivery.body), exampleSecret+"!"), name)
	}
	assert.True(t, VerifyWebhook(headers("X-Gitlab-Token", exampleSecret), nil, exampleSecret))
}

func TestWeakOrBrokenProofsFail(t *testing.T) {
	for name, header := range map[string]http.Header{
		"none":              nil,
		"SHA-1":             headers("X-Hub-Signature", githubSHA1),
		"no prefix":         headers("X-Hub-Signature-256", githubSum),
		"a prefix too many": headers("X-Gitea-Signature", "sha256="+githubSum),
		"cut short":         headers("X-Hub-Signature-256", "sha256="+githubSum[:32]),
		"empty":             headers("X-Hub-Signature-256", "sha256=", "X-Gitea-Signature", "", "X-Gitlab-Token", ""),
		"part of the token": headers("X-Gitlab-Token", exampleSecret[:10]),
	} {
		assert.False(t, VerifyWebhook(header, []byte(githubBody), exampleSecret), name)
	}
	assert.False(t, VerifyWebhook(headers("X-Gitlab-Token", "", "X-Gitea-Signature", hex.EncodeToString(sign(nil, "", nil))), nil, ""), "no secret")
}

// This is the example of the Standard Webhooks specification.
func TestASigningTokenCoversTheIDAndTheTime(t *testing.T) {
	const (
		secret    = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
		id        = "msg_p5jXN8AQM9LWM0D4loKWxJek"
		signature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	)
	passes := func(id, timestamp, signature string, age time.Duration) bool {
		header := headers("webhook-id", id, "webhook-timestamp", timestamp, "webhook-signature", signature)
		return verifyWebhook(header, []byte(`{"test": 2432232314}`), secret, time.Unix(1614265330, 0).Add(age))
	}
	assert.True(t, passes(id, "1614265330", signature, time.Minute))
	assert.True(t, passes(id, "1614265330", "v1,b2xk "+signature, 0))
	assert.False(t, passes(id, "1614265330", signature, 6*time.Minute))
	assert.False(t, passes(id, "1614265330", signature, -6*time.Minute))
	assert.False(t, passes(id, "1614265331", signature, 0))
	assert.False(t, passes(id, "", signature, 0))
	assert.False(t, passes("msg_other", "1614265330", signature, 0))
	assert.False(t, passes(id, "1614265330", "v2"+signature[2:], 0))
}
