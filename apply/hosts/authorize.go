package hosts

import (
	"context"

	"github.com/windvane-dev/windvane/render/spec"
)

// Authorize lets a key in wherever the login's user lets in another.
func (h *Host) Authorize(ctx context.Context, owner Owner, like, key spec.PublicKey) error {
	return h.change(ctx, owner, script{frame: frameChange, name: "authorize", variables: variables{"user": {h.Target().Login.User}, "old": {string(like)}, "new": {string(key)}}})
}

// Revoke takes a key from the login's user.
func (h *Host) Revoke(ctx context.Context, owner Owner, key spec.PublicKey) error {
	return h.Authorize(ctx, owner, key, "")
}

// PublicHalf is empty for no key.
func PublicHalf(key spec.PrivateKey) spec.PublicKey {
	for _, signer := range signers(key) {
		return publicKey(signer.PublicKey())
	}
	return ""
}
