package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/getsops/sops/v3"
	sopsage "github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/hcvault"
	"github.com/getsops/sops/v3/keyservice"
	"google.golang.org/grpc"
)

const (
	// keyTimeout bounds one call to a KMS, to Vault or to gpg.
	keyTimeout = 30 * time.Second
	// mostSilences is how many of those may run out for one file, which can list any number of keys.
	mostSilences = 2
)

// ErrNoKey means that none of a file's keys is at hand.
var ErrNoKey = errors.New("no key can decrypt this file")

// fileKey unwraps the key that a file's values are encrypted with.
func (k *Keyring) fileKey(name string, metadata sops.Metadata) ([]byte, error) {
	service := &keyService{LocalClient: keyservice.NewLocalClient(), ring: k}
	// SOPS's error has what the services answered, which may quote a token.
	if key, err := metadata.GetDataKeyWithKeyServices([]keyservice.KeyServiceClient{service}, sops.DefaultDecryptionOrder); err == nil {
		return key, nil
	}
	var groups []string
	for _, group := range metadata.KeyGroups {
		var keys []string
		for _, key := range group {
			keys = append(keys, key.TypeToIdentifier()+" "+key.ToString())
		}
		groups = append(groups, strings.Join(keys, ", "))
	}
	needed := "one of these"
	if len(groups) > 1 {
		needed = fmt.Sprintf("a key in each of %d of these groups", metadata.ShamirThreshold)
	}
	advice := fmt.Sprintf("Give Windvane access to %s (for age, set SOPS_AGE_KEY_FILE), or add Windvane's key to .sops.yaml and run `sops updatekeys %s`", needed, name)
	return nil, fmt.Errorf("%w: it is encrypted to %s. %s", ErrNoKey, strings.Join(groups, "; and to "), strings.Join(append(slices.Compact(service.notes), advice), ". "))
}

// keyService unwraps one file's key with the keys in memory, and leaves all others to SOPS.
type keyService struct {
	keyservice.LocalClient
	ring     *Keyring
	silences int
	// notes say why a key was not used, where that is Windvane's doing.
	notes []string
}

func (s *keyService) Decrypt(ctx context.Context, request *keyservice.DecryptRequest, _ ...grpc.CallOption) (*keyservice.DecryptResponse, error) {
	if key := request.GetKey().GetAgeKey(); key != nil && len(s.ring.identities) > 0 {
		master := sopsage.MasterKey{Recipient: key.GetRecipient(), EncryptedKey: string(request.GetCiphertext())}
		sopsage.ParsedIdentities(s.ring.identities).ApplyToMasterKey(&master)
		if plain, err := master.Decrypt(); err == nil {
			return &keyservice.DecryptResponse{Plaintext: plain}, nil
		}
	}
	if s.ring.closed || s.silences >= mostSilences {
		return nil, ErrNoKey
	}
	if reason := reasonNotToCall(request.GetKey()); reason != "" {
		s.notes = append(s.notes, reason)
		return nil, ErrNoKey
	}

	// SOPS's local service ignores its context.
	type answer struct {
		response *keyservice.DecryptResponse
		err      error
	}
	done := make(chan answer, 1)
	go func() {
		response, err := s.LocalClient.Decrypt(ctx, request)
		done <- answer{response, err}
	}()
	select {
	case got := <-done:
		return got.response, got.err
	case <-time.After(keyTimeout):
		s.silences++
		s.notes = append(s.notes, fmt.Sprintf("A key's service did not answer within %s", keyTimeout))
		return nil, ErrNoKey
	}
}

var azureVault = regexp.MustCompile(`(?i)^https://[a-z0-9.-]+\.(vault|managedhsm)\.(azure\.net|azure\.cn|usgovcloudapi\.net)(:443)?/?$`)

// reasonNotToCall is empty if a key's service may be asked. For two kinds it is the file
// that names the server, and SOPS would take this process's credentials there.
func reasonNotToCall(key *keyservice.Key) string {
	if azure := key.GetAzureKeyvaultKey(); azure != nil && !azureVault.MatchString(azure.GetVaultUrl()) {
		return "Its Key Vault was not asked: the address is not one of Azure's"
	}
	vault := key.GetVaultKey()
	if vault == nil {
		return ""
	}
	// SOPS holds the address to its own list, if there is one.
	address := strings.TrimRight(vault.GetVaultAddress(), "/")
	if os.Getenv(hcvault.SopsHCVaultAllowlist) == "" && (address == "" || address != strings.TrimRight(os.Getenv("VAULT_ADDR"), "/")) {
		return "Its Vault was not asked, since that would send it the token: if you trust that address, set VAULT_ADDR to it"
	}
	if slices.Contains(strings.Split(vault.GetEnginePath()+"/"+vault.GetKeyName(), "/"), "..") {
		return "Its Vault was not asked: the key's path leads out of its engine"
	}
	return ""
}
