package machines

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/windvane-dev/windvane/apply/hosts"
	"github.com/windvane-dev/windvane/render/spec"
)

const (
	// rsaBits is kubeadm's own default.
	rsaBits = 2048
	// backdating is above the skew that a host's clock may have.
	backdating = 5 * time.Minute
)

func newKeys(own *spec.KeyPair) (keys hosts.Keys, err error) {
	var errs [5]error
	if own != nil {
		keys.CA = ownCA(*own)
	} else {
		keys.CA, errs[0] = newCA("kubernetes")
	}
	keys.FrontProxy, errs[1] = newCA("front-proxy-ca")
	keys.Etcd, errs[2] = newCA("etcd-ca")
	signer, private, err := newRSA()
	if err != nil {
		return keys, err
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	keys.ServiceAccount, keys.ServiceAccountPublic = private, string(pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: public}))
	keys.Encryption = make([]byte, 32)
	_, errs[3] = rand.Read(keys.Encryption)
	return keys, errors.Join(append(errs[:], err)...)
}

// ownCA leaves out the rest of a chain. The API server would let in whatever any of those has signed.
func ownCA(pair spec.KeyPair) spec.KeyPair {
	chain, _ := pair.Certificate.Parse() // rendering has checked it
	return spec.KeyPair{Certificate: spec.Certificates(hosts.EncodeCertificate(chain[0].Raw)), Key: pair.Key}
}

func newRSA() (crypto.Signer, string, error) {
	key, err := rsa.GenerateKey(rand.Reader, rsaBits)
	if err != nil {
		return nil, "", err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	return key, string(text), err
}

func newCA(name string) (spec.KeyPair, error) {
	key, text, err := newRSA()
	if err != nil {
		return spec.KeyPair{}, err
	}
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: time.Now().Add(-backdating)}, key)
	if err != nil {
		return spec.KeyPair{}, err
	}
	return spec.KeyPair{Certificate: spec.Certificates(hosts.EncodeCertificate(certificate.Raw)), Key: text}, nil
}

func parsePair(pair spec.KeyPair) (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
}

// issue makes a client's certificate. With no end given, it lasts as long as the CA.
func issue(ca spec.KeyPair, user, group string, until time.Time) (spec.KeyPair, error) {
	return sign(ca, &x509.Certificate{Subject: pkix.Name{CommonName: user, Organization: []string{group}}, NotAfter: until, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
}

// issueServer makes the certificate of a name or an address.
func issueServer(ca spec.KeyPair, host string) (spec.KeyPair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "windvane"}, DNSNames: []string{host}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	return sign(ca, template)
}

func sign(ca spec.KeyPair, template *x509.Certificate) (spec.KeyPair, error) {
	signer, err := parsePair(ca)
	if err != nil {
		return spec.KeyPair{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return spec.KeyPair{}, err
	}
	if template.NotBefore, template.KeyUsage = time.Now().Add(-backdating), x509.KeyUsageDigitalSignature; template.NotAfter.IsZero() {
		template.NotAfter = signer.Leaf.NotAfter
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return spec.KeyPair{}, err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	return spec.KeyPair{Certificate: spec.Certificates(hosts.EncodeCertificate(der)), Key: string(text)}, err
}

// daemonTLS is how Windvane itself is known to a server of the cluster's. The key is in memory
// alone, beside the CA's. Its group is one that no change to the cluster's roles can lock out.
func daemonTLS(ca spec.KeyPair, serverName string) (*tls.Config, error) {
	pair, err := issue(ca, "windvane", "system:masters", time.Time{})
	if err != nil {
		return nil, err
	}
	client, err := parsePair(pair)
	config := &tls.Config{ServerName: serverName, Certificates: []tls.Certificate{client}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(ca.Certificate))
	return config, err
}
