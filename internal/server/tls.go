package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/weirhq/weir/internal/store"
)

// TLS says how the listeners serve HTTPS. With none of it set, they serve HTTP.
type TLS struct {
	// Domain gets the inbound listener a certificate by ACME, from ACMEDirectory or else Let's Encrypt.
	Domain, ACMEDirectory string
	// These name PEM files.
	Cert, Key, AdminCert, AdminKey string
}

func (s *Server) secure() error {
	t := s.options.TLS
	if t.Domain != "" {
		manager := &autocert.Manager{
			Prompt: autocert.AcceptTOS, HostPolicy: autocert.HostWhitelist(t.Domain), Cache: certificateCache{s.store},
			Client: &acme.Client{DirectoryURL: t.ACMEDirectory},
		}
		s.inbound.server.TLSConfig = &tls.Config{GetCertificate: manager.GetCertificate, NextProtos: []string{"http/1.1", acme.ALPNProto}}
	}
	return errors.Join(s.inbound.useCertificate(t.Cert, t.Key), s.admin.useCertificate(t.AdminCert, t.AdminKey))
}

func (l *listener) useCertificate(certFile, keyFile string) error {
	if certFile == "" {
		return nil
	}
	l.certificate = &certificate{certFile: certFile, keyFile: keyFile}
	l.server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return l.certificate.current.Load(), nil
	}}
	return l.certificate.load()
}

// A certificate is the user's own, which a reload reads again.
type certificate struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

func (c *certificate) load() error {
	if c == nil {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("load the certificate %s: %w", c.certFile, err)
	}
	c.current.Store(&pair)
	return nil
}

// certificateCache keeps ACME's keys in the store, where they are sealed and every node finds them.
type certificateCache struct{ store *store.Store }

func (c certificateCache) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := c.store.Certificate(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, autocert.ErrCacheMiss
	}
	return data, err
}

func (c certificateCache) Put(ctx context.Context, name string, data []byte) error {
	return c.store.PutCertificate(ctx, name, data)
}

func (c certificateCache) Delete(ctx context.Context, name string) error {
	return c.store.DeleteCertificate(ctx, name)
}

// serverErrors drops net/http's lines about handshakes that any stranger can
// fail, and keeps those that say a certificate could not be had.
type serverErrors struct{ slog.Handler }

func (h serverErrors) Handle(ctx context.Context, record slog.Record) error {
	text := record.Message
	if strings.HasPrefix(text, "http: TLS handshake error") &&
		(!strings.Contains(text, "acme") || strings.Contains(text, "server name") || strings.Contains(text, "HostWhitelist")) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
