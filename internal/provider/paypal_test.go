package provider_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

func TestPayPalCertificate(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	issue := func(name, issuer string, lifetime time.Duration) string {
		subject := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(lifetime), IsCA: true, BasicConstraintsValid: true,
		}
		der, err := x509.CreateCertificate(rand.Reader, subject, &x509.Certificate{Subject: pkix.Name{CommonName: issuer}}, &key.PublicKey, key)
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "id|time|WEBHOOK|%d", crc32.ChecksumIEEE([]byte("{}"))))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	if err != nil {
		t.Fatal(err)
	}
	const name, path = "messageverificationcerts.paypal.com", "/v1/notifications/certs/CERT-1"
	const own = "https://api.paypal.com" + path
	root, middle := issue("root", "root", time.Hour), issue("middle", "root", time.Hour)
	chain := issue(name, "middle", time.Hour) + middle
	for _, c := range []struct{ url, served, want string }{
		{own, chain, "ok"},
		{"https://api-m.sandbox.paypal.com" + path, chain, "ok"},
		{own, issue(name, name, time.Hour), provider.CodeCertificate},
		{own, issue(name, "middle", -time.Minute) + middle, provider.CodeCertificate},
		{own, issue("www.paypal.com", "middle", time.Hour) + middle, provider.CodeCertificate},
		{own, issue("messageverificationcerts.notpaypal.com", "middle", time.Hour) + middle, provider.CodeCertificate},
		{own, "<html>", "trouble"},
		{own, "", "trouble"},
		{"http://api.paypal.com" + path, chain, provider.CodeMalformed},
		{"https://api.paypal.com.example" + path, chain, provider.CodeMalformed},
		{"https://api.paypal.com@host.example" + path, chain, provider.CodeMalformed},
		{"https://api.paypal.com:8443" + path, chain, provider.CodeMalformed},
		{own + "/../../other", chain, provider.CodeMalformed},
		{own + "?next=1", chain, provider.CodeMalformed},
	} {
		fetches := 0
		e, err := provider.NewEndpoint(relay.SourceSettings{Provider: "paypal", Secrets: []string{"WEBHOOK"}}, func(string) ([]byte, error) {
			if fetches++; c.served == "" {
				return nil, errors.New("unreachable")
			}
			return []byte(c.served), nil
		})
		if err != nil {
			t.Fatal(err)
		}
		provider.Trust(e, root)
		req := post("{}", "Paypal-Transmission-Id: id", "Paypal-Transmission-Time: time", "Paypal-Auth-Algo: SHA256withRSA",
			"Paypal-Cert-Url: "+c.url, "Paypal-Transmission-Sig: "+base64.StdEncoding.EncodeToString(signature))
		if e.Diagnose(req, now); fetches > 0 {
			t.Error("Diagnose fetched a certificate")
		}
		if got := verdict(e, req, now); got != c.want || (fetches == 0) != (c.want == provider.CodeMalformed) {
			t.Errorf("%s: got %s after %d fetches, want %s", c.url, got, fetches, c.want)
		}
	}
}
