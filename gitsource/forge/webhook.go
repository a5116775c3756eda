package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// signatureLifetime is how far a signed timestamp may be from now, either way.
const signatureLifetime = 5 * time.Minute

// bodySignatures are the headers that hold an HMAC-SHA256 of the body, in hex.
var bodySignatures = []struct{ header, prefix string }{
	{"X-Hub-Signature-256", "sha256="}, // GitHub
	{"X-Gitea-Signature", ""},
	{"X-Forgejo-Signature", ""},
	// Bitbucket Cloud and Data Center. The others put SHA-1 here, which never passes.
	{"X-Hub-Signature", "sha256="},
}

// VerifyWebhook reports whether a delivery's sender knows the secret. One proof is
// enough, whichever service the other headers name: some send each other's.
func VerifyWebhook(header http.Header, body []byte, secret string) bool {
	return verifyWebhook(header, body, secret, time.Now())
}

func verifyWebhook(header http.Header, body []byte, secret string, now time.Time) bool {
	if secret == "" {
		return false
	}
	signature := hex.EncodeToString(sign([]byte(secret), "", body))
	for _, scheme := range bodySignatures {
		if same(header.Get(scheme.header), scheme.prefix+signature) {
			return true
		}
	}
	return same(header.Get("X-Gitlab-Token"), secret) || hasStandardSignature(header, body, secret, now)
}

// hasStandardSignature checks the Standard Webhooks scheme, which GitLab uses when
// a webhook has a signing token.
func hasStandardSignature(header http.Header, body []byte, secret string, now time.Time) bool {
	encoded, isSigningToken := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !isSigningToken || err != nil || len(key) == 0 {
		return false
	}
	timestamp := header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > signatureLifetime {
		return false
	}
	want := "v1," + base64.StdEncoding.EncodeToString(sign(key, header.Get("Webhook-Id")+"."+timestamp+".", body))
	signatures := strings.Fields(strings.Join(header.Values("Webhook-Signature"), " "))
	return slices.ContainsFunc(signatures, func(got string) bool { return same(got, want) })
}

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

// same compares digests, so that its time does not even tell a secret's length.
func same(got, want string) bool {
	a, b := sha256.Sum256([]byte(got)), sha256.Sum256([]byte(want))
	return hmac.Equal(a[:], b[:])
}
