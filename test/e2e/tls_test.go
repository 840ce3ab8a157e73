package e2e

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

const tlsDomain = "hooks.weir.test"

// A pemPair is a self-signed certificate for tlsDomain and loopback, with its key.
type pemPair struct{ cert, key []byte }

func newPEMPair(t *testing.T, expires time.Time) pemPair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	storetest.Must(t, err)
	template := &x509.Certificate{
		NotBefore: expires.AddDate(0, -3, 0), NotAfter: expires, DNSNames: []string{tlsDomain}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	storetest.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	storetest.Must(t, err)
	return pemPair{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})}
}

func validPEMPair(t *testing.T) pemPair { return newPEMPair(t, time.Now().AddDate(0, 1, 0)) }

// save writes cert.pem and key.pem.
func (p pemPair) save(t *testing.T, dir string) {
	storetest.Must(t, os.WriteFile(filepath.Join(dir, "cert.pem"), p.cert, 0o600))
	storetest.Must(t, os.WriteFile(filepath.Join(dir, "key.pem"), p.key, 0o600))
}

// trusting returns a client that expects a name, trusts only these roots, and shakes hands for each request.
func trusting(name string, roots []byte) *http.Client {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(roots)
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{ServerName: name, RootCAs: pool}, DisableKeepAlives: true, ForceAttemptHTTP2: true,
	}}
}

// sendOverTLS has an event accepted, and returns the certificate that the relay showed.
func sendOverTLS(t *testing.T, r *rig.Relay, roots []byte, id string) *x509.Certificate {
	t.Helper()
	signed := rig.Sign(t, "paddle", rig.Secret, r.URL("/you/paddle"), rig.Update(id))
	request, err := http.NewRequestWithContext(t.Context(), signed.Method, signed.URL, bytes.NewReader(signed.Body))
	storetest.Must(t, err)
	request.Header = signed.Header
	response, err := trusting(tlsDomain, roots).Do(request)
	storetest.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.TLS == nil {
		t.Fatalf("%s answered %s, want 200 over TLS", signed.URL, response.Status)
	}
	return response.TLS.PeerCertificates[0]
}

func fetchWith(client *http.Client, url string) ([]byte, error) {
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func TestOwnCertificateIsServedAndReloaded(t *testing.T) {
	t.Parallel()
	handler := rig.NewHandler(t)
	config := rig.Config("paddle", handler.URL)
	r := rig.New(t, storetest.NewSQLite(t), config)
	r.Args = []string{"--tls-cert=cert.pem", "--tls-key=key.pem", "--admin-cert=cert.pem", "--admin-key=key.pem"}
	r.Env = append(r.Env, "SSL_CERT_FILE=cert.pem")
	first, second := validPEMPair(t), validPEMPair(t)
	first.save(t, r.Dir)
	r.Start()
	sendOverTLS(t, r, first.cert, "evt_first")

	pemPair{second.cert, first.key}.save(t, r.Dir)
	if r.Reload(config) {
		t.Error("a certificate with another's key was taken")
	}
	sendOverTLS(t, r, first.cert, "evt_half_renewed")

	asOnWindows := func(text []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	pemPair{asOnWindows(second.cert), asOnWindows(second.key)}.save(t, r.Dir)
	if !r.Reload(config) {
		t.Fatal("files with a BOM and CRLF were refused")
	}
	sendOverTLS(t, r, second.cert, "evt_renewed")
	handler.Await(3)

	second.save(t, r.Dir)
	if admin := r.AdminURL(""); !strings.HasPrefix(admin, "https://") {
		t.Errorf("the admin listener is %s", admin)
	}
	r.CLI("whoami")

	newPEMPair(t, time.Now().Add(-time.Hour)).save(t, r.Dir)
	r.Reload(config)
	r.AwaitLog("the certificate has expired")
	r.AwaitLog(`"type":"certificate.missing"`)
}

func TestBadTLSSettingsAreNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ args, want string }{
		{"--tls-cert=cert.pem", "go together"},
		{"--admin-key=key.pem", "go together"},
		{"--tls-cert=absent.pem --tls-key=key.pem", "absent.pem: no such file"},
		{"--tls-cert=key.pem --tls-key=cert.pem", "may have been switched"},
		{"--domain=hooks.weir.test --tls-cert=cert.pem --tls-key=key.pem", "not both"},
		{"--domain=https://hooks.weir.test", "a bare name"},
		{"--domain=localhost", "one DNS name"},
		{"--domain=127.0.0.1", "one DNS name"},
		{"--domain=*.weir.test", "one DNS name"},
		{"--domain=a.weir.test,b.weir.test", "one DNS name"},
		{"--domain=hooks.weir.test.", "one DNS name"},
	} {
		t.Run(c.args, func(t *testing.T) {
			r := rig.New(t, storetest.NewSQLite(t), "")
			// Should the check let a name through, no public authority hears of it.
			r.Args = append(strings.Fields(c.args), "--acme-directory="+rig.NewHandler(t).URL)
			validPEMPair(t).save(t, r.Dir)
			if r.TryStart() || !strings.Contains(r.Log(), c.want) {
				t.Errorf("want a refusal with %q", c.want)
			}
		})
	}
}
