package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
	"golang.org/x/net/idna"

	"github.com/weirhq/weir/internal/store"
)

const (
	// orderRetry is how long autocert remembers a failed order, and tries no other.
	orderRetry = time.Minute
	// certificateCheck is also the longest wait between orders. Let's Encrypt allows a name five failures an hour.
	certificateCheck = time.Hour
)

// useACME has the inbound listener prove its name with TLS-ALPN-01, which needs no other port.
func (s *Server) useACME() error {
	t := s.options.TLS
	if t.Domain == "" {
		return nil
	}
	domain, err := idna.Lookup.ToASCII(t.Domain)
	if labels := strings.Split(domain, "."); err != nil || len(labels) < 2 || slices.Contains(labels, "") || net.ParseIP(domain) != nil {
		return fmt.Errorf("--domain takes one DNS name, such as hooks.example.com, not %q; for anything else use --tls-cert", t.Domain)
	}
	directory := cmp.Or(t.ACMEDirectory, autocert.DefaultACMEDirectory)
	manager := &autocert.Manager{
		Prompt: autocert.AcceptTOS, HostPolicy: autocert.HostWhitelist(domain),
		Cache: certificateCache{s.store, directory}, Client: &acme.Client{DirectoryURL: directory},
	}
	var loggedAt atomic.Int64
	get := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := manager.GetCertificate(hello)
		if name, _ := idna.Lookup.ToASCII(hello.ServerName); err == nil || name != domain || slices.Contains(hello.SupportedProtos, acme.ALPNProto) {
			return certificate, err
		}
		if now, last := time.Now(), loggedAt.Load(); now.Sub(time.Unix(0, last)) >= orderRetry && loggedAt.CompareAndSwap(last, now.UnixNano()) {
			s.log.Error("no certificate, so providers cannot connect; the name must resolve to this machine, and its port 443 must reach Weir",
				"domain", domain, "error", err)
		}
		return nil, err
	}
	s.inbound.server.TLSConfig = &tls.Config{GetCertificate: get, NextProtos: []string{"http/1.1", acme.ALPNProto}}
	return nil
}

// keepCertificate orders the certificate before a provider has to wait for it,
// and then watches it, because autocert says nothing when renewals fail.
func (s *Server) keepCertificate(ctx context.Context) {
	if s.options.TLS.Domain == "" {
		return
	}
	var announced time.Time
	for backoff := 2 * orderRetry; ; {
		wait := certificateCheck
		if certificate := s.awaitCertificate(ctx); certificate == nil {
			wait, backoff = backoff, min(2*backoff, certificateCheck)
		} else if leaf := certificate.Leaf; time.Until(leaf.NotAfter) < min(leaf.NotAfter.Sub(leaf.NotBefore)/4, 21*24*time.Hour) {
			// Renewal begins with a third of its life left, or 30 days.
			s.log.Error("the certificate has not been renewed; the name must resolve to this machine, and its port 443 must reach Weir",
				"domain", s.options.TLS.Domain, "expires", leaf.NotAfter)
		} else if !leaf.NotAfter.Equal(announced) {
			announced = leaf.NotAfter
			s.log.Info("serving a certificate", "domain", s.options.TLS.Domain, "expires", leaf.NotAfter)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// awaitCertificate asks as a client would, and returns nil if there is none. An order cannot
// be cancelled, so one that ctx cuts short is left to end by itself.
func (s *Server) awaitCertificate(ctx context.Context) *tls.Certificate {
	result := make(chan *tls.Certificate, 1)
	go func() {
		certificate, _ := s.inbound.server.TLSConfig.GetCertificate(&tls.ClientHelloInfo{
			ServerName: s.options.TLS.Domain, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256},
		})
		result <- certificate
	}()
	select {
	case certificate := <-result:
		return certificate
	case <-ctx.Done():
		return nil
	}
}

// certificateCache keeps ACME's keys in the store, where they are sealed and every node finds them.
type certificateCache struct {
	store *store.Store
	// directory keeps authorities apart, or a trial's untrusted certificate would be served until it expired.
	directory string
}

func (c certificateCache) qualify(name string) string { return name + " " + c.directory }

func (c certificateCache) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := c.store.Certificate(ctx, c.qualify(name))
	if errors.Is(err, store.ErrNotFound) {
		return nil, autocert.ErrCacheMiss
	}
	return data, err
}

func (c certificateCache) Put(ctx context.Context, name string, data []byte) error {
	return c.store.PutCertificate(ctx, c.qualify(name), data)
}

func (c certificateCache) Delete(ctx context.Context, name string) error {
	return c.store.DeleteCertificate(ctx, c.qualify(name))
}
