package forge

import (
	"encoding/hex"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzAnAddressStaysOnItsSiteAndHoldsNoPassword(f *testing.F) {
	for _, clone := range []string{
		"https://me:hunter2@example.com/git/acme/fleet.git", "git@github.com:acme/fleet", "ssh://git@[2001:db8::1]:2222/acme/fleet.git/",
		"https://example.com/acme/%2e%2e/fleet", "https://example.com/a%3fb/acme/fleet?x#y", "./a:b", "me@[::1]:a/b", "",
	} {
		f.Add(clone, "", "", false)
		f.Add(clone, "https://example.com/lab/api/v4/", "acme/platform/fleet", true)
	}
	f.Fuzz(func(t *testing.T, clone, site, repo string, nested bool) {
		at, err := locate(Options{Kind: map[bool]string{true: "gitlab", false: "gitea"}[nested], CloneURL: clone, URL: site, Repo: repo})
		if err != nil {
			require.NotContains(t, err.Error(), "hunter2")
			return
		}
		require.Nil(t, at.site.User)
		require.NotContains(t, "/"+at.repo()+"/", "/../")
		require.True(t, nested || strings.Count(at.repo(), "/") == 1)
		if whole, err := url.Parse(at.site.String() + "/" + at.repo()); err == nil {
			require.Equal(t, at.site.Host, whole.Host)
			require.True(t, strings.HasSuffix(whole.Path, "/"+at.repo()), whole)
		}
	})
}

func FuzzOnlyTheSecretPassesAWebhook(f *testing.F) {
	f.Add(githubSum, "1614265330", []byte(githubBody), exampleSecret)
	f.Add("sha256="+githubSum, "-9223372036854775808", []byte(githubBody+"!"), exampleSecret)
	f.Add("v1, v1,", "9223372036854775807", []byte{}, "whsec_")
	f.Add("v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=", "1614265330", []byte("{}"), "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	f.Add("", "", []byte{}, "")
	f.Fuzz(func(t *testing.T, proof, timestamp string, body []byte, secret string) {
		header := headers("Webhook-Timestamp", timestamp, "Webhook-Signature", proof, "X-Gitlab-Token", proof)
		for _, scheme := range bodySignatures {
			header.Set(scheme.header, proof)
		}
		knows := proof == secret || strings.TrimPrefix(proof, "sha256=") == hex.EncodeToString(sign([]byte(secret), "", body))
		require.Equal(t, knows && secret != "", verifyWebhook(header, body, secret, time.Unix(1614265330, 0)))
	})
}
