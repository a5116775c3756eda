package secrets

import (
	"testing"

	"github.com/getsops/sops/v3/keyservice"
	"github.com/stretchr/testify/assert"
)

// These ask only for the decision, so no service is called.

func TestOnlyAVaultThatTheEnvironmentNamesIsAsked(t *testing.T) {
	const ours = "https://vault.test:8200"
	reason := func(address, engine, name string) string {
		return reasonNotToCall(&keyservice.Key{KeyType: &keyservice.Key_VaultKey{VaultKey: &keyservice.VaultKey{VaultAddress: address, EnginePath: engine, KeyName: name}}})
	}
	t.Setenv("SOPS_HC_VAULT_ALLOWLIST", "")
	t.Setenv("VAULT_ADDR", "")
	assert.Contains(t, reason("", "transit", "sops"), "set VAULT_ADDR")

	t.Setenv("VAULT_ADDR", ours+"/")
	assert.Empty(t, reason(ours, "team/transit", "sops"))
	assert.Contains(t, reason(ours+"@other.test", "transit", "sops"), "set VAULT_ADDR")
	assert.Contains(t, reason(ours, "transit", "../rotate"), "leads out of its engine")
}

func TestOnlyAnAddressOfAzuresCountsAsAKeyVault(t *testing.T) {
	for address, want := range map[string]bool{
		"https://shop.vault.azure.net": true, "https://shop.managedhsm.azure.net/": true, "https://Shop.vault.azure.cn:443": true,
		"https://shop.vault.azure.net.other.test": false, "https://other.test/.vault.azure.net": false, "https://shop.vault.azure.net@other.test": false,
	} {
		assert.Equal(t, want, azureVault.MatchString(address), address)
	}
}
