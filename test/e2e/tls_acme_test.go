package e2e

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

const certificateServed = "serving a certificate"

// An authority is Let's Encrypt's test server, Pebble. For it every name is loopback, and port 443 leads to one relay.
type authority struct {
	dir, directory string
	root           []byte
	relay          atomic.Pointer[rig.Relay]
}

// startAuthority takes how many seconds its certificates last.
func startAuthority(t *testing.T, lifetime int) *authority {
	if _, err := exec.LookPath("pebble"); err != nil {
		t.Skip("Debian's pebble package is not installed")
	}
	a, own := &authority{dir: t.TempDir()}, validPEMPair(t)
	own.save(t, a.dir)
	api, management := unusedAddress(), unusedAddress()
	config := fmt.Appendf(nil, `{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": "cert.pem",
		"privateKey": "key.pem", "tlsPort": %d, "certificateValidityPeriod": %d}}`, api, management, a.forward(t), lifetime)
	storetest.Must(t, os.WriteFile(filepath.Join(a.dir, "pebble.json"), config, 0o600))

	var log bytes.Buffer
	pebble := exec.CommandContext(t.Context(), "pebble", "-config", "pebble.json", "-dnsserver", startLoopbackDNS(t))
	pebble.Dir, pebble.Stdout, pebble.Stderr = a.dir, &log, &log
	pebble.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}
	storetest.Must(t, pebble.Start())
	t.Cleanup(func() {
		if _ = pebble.Wait(); t.Failed() {
			t.Logf("Pebble's log:\n%s", &log)
		}
	})
	a.directory = "https://" + api + "/dir"
	storetest.Eventually(t, "Pebble answers", func() bool {
		client := trusting("", own.cert)
		a.root, _ = fetchWith(client, "https://"+management+"/roots/0")
		_, err := fetchWith(client, a.directory)
		return a.root != nil && err == nil
	})
	return a
}

func unusedAddress() string {
	server := httptest.NewServer(nil)
	defer server.Close()
	return server.Listener.Addr().String()
}

// forward returns a port that leads to the relay, whose own is new at each start.
func (a *authority) forward(t *testing.T) int {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	storetest.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for {
			in, err := socket.Accept()
			if err != nil {
				return
			}
			go func() {
				defer in.Close()
				for t.Context().Err() == nil && a.relay.Load() == nil {
					time.Sleep(10 * time.Millisecond)
				}
				if r := a.relay.Load(); r != nil {
					splice(in, inboundAddress(r))
				}
			}()
		}
	}()
	return socket.Addr().(*net.TCPAddr).Port
}

func inboundAddress(r *rig.Relay) string {
	_, address, _ := strings.Cut(r.URL(""), "://")
	return address
}

func splice(in net.Conn, address string) {
	if out, err := net.Dial("tcp", address); err == nil {
		defer out.Close()
		go func() { _, _ = io.Copy(out, in) }()
		_, _ = io.Copy(in, out)
	}
}

func startLoopbackDNS(t *testing.T) (address string) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	storetest.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			if m.Response = true; m.Questions[0].Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			answer, _ := m.Pack()
			_, _ = socket.WriteTo(answer, from)
		}
	}()
	return socket.LocalAddr().String()
}

// configure points a relay at the authority, with the name as someone might type it.
func (a *authority) configure(r *rig.Relay) {
	r.Args = []string{"--domain=Hooks.Weir.test", "--acme-directory=" + a.directory}
	r.Env = append(r.Env, "SSL_CERT_FILE="+filepath.Join(a.dir, "cert.pem"))
}

// start returns once the relay has a certificate, for which no client has asked.
func (a *authority) start(t *testing.T, r *rig.Relay) {
	t.Helper()
	before := strings.Count(r.Log(), certificateServed)
	a.relay.Store(nil)
	a.configure(r)
	r.Start()
	a.relay.Store(r)
	storetest.Eventually(t, "the relay has a certificate", func() bool { return strings.Count(r.Log(), certificateServed) > before })
}

const ninetyDays = 90 * 24 * 60 * 60

func TestAutomaticHTTPS(t *testing.T) {
	t.Parallel()
	storetest.OnBoth(t, func(t *testing.T, db storetest.Database) {
		handler, ca := rig.NewHandler(t), startAuthority(t, ninetyDays)
		config := rig.Config("paddle", handler.URL)
		r := rig.New(t, db, config)
		r.Env = append(r.Env, "WEIR_GRACE=1s")
		ca.start(t, r)
		issued := sendOverTLS(t, r, ca.root, "evt_first")
		handler.Await(1)
		r.AwaitLog("https://Hooks.Weir.test/you/paddle")

		for _, hello := range []*tls.Config{
			{ServerName: "other.weir.test"}, {}, {ServerName: tlsDomain, NextProtos: []string{"acme-typo"}},
			{ServerName: "other.weir.test", NextProtos: []string{acme.ALPNProto}},
		} {
			hello.InsecureSkipVerify = true
			if conn, err := tls.Dial("tcp", inboundAddress(r), hello); err == nil {
				_ = conn.Close()
				t.Errorf("a handshake for %q %v succeeded", hello.ServerName, hello.NextProtos)
			}
		}
		if db.URL != "" {
			peer := rig.New(t, db, config)
			ca.configure(peer)
			peer.Start()
			if !sendOverTLS(t, peer, ca.root, "evt_peer").Equal(issued) {
				t.Error("a second node ordered a certificate of its own")
			}
			peer.Signal(syscall.SIGTERM)
			peer.Wait()
		}
		r.Stop()
		if strings.Contains(r.Log(), `"ERROR"`) {
			t.Error("a failed handshake was logged")
		}

		ca.start(t, r)
		if !sendOverTLS(t, r, ca.root, "evt_restarted").Equal(issued) {
			t.Error("a restart ordered another certificate")
		}
		r.Stop()

		// As from Let's Encrypt's staging service to the real one.
		other := startAuthority(t, ninetyDays)
		other.start(t, r)
		sendOverTLS(t, r, other.root, "evt_other_authority")
	})
}

func TestAutomaticHTTPSRenews(t *testing.T) {
	t.Parallel()
	ca := startAuthority(t, 15)
	r := rig.New(t, storetest.NewSQLite(t), "")
	ca.configure(r)
	r.Start()
	ca.relay.Store(r)
	serials := map[string]bool{}
	storetest.Eventually(t, "a second certificate is served", func() bool {
		// On a busy machine one this short-lived may be seen expired.
		if conn, err := tls.Dial("tcp", inboundAddress(r), &tls.Config{ServerName: tlsDomain, InsecureSkipVerify: true}); err == nil {
			serials[conn.ConnectionState().PeerCertificates[0].SerialNumber.String()] = true
			_ = conn.Close()
		}
		return len(serials) > 1
	})
}

func TestAFailedOrderIsLoggedOnceAndAlerts(t *testing.T) {
	t.Parallel()
	const failure = "no certificate, so providers cannot connect"
	ca := startAuthority(t, ninetyDays)
	ca.relay.Store(rig.Start(t, storetest.NewSQLite(t), ""))
	r := rig.New(t, storetest.NewSQLite(t), "")
	ca.configure(r)
	r.Start()
	r.AwaitLog(failure)
	for range 5 {
		if _, err := fetchWith(trusting(tlsDomain, ca.root), r.URL("/healthz")); err == nil {
			t.Error("a handshake succeeded")
		}
	}
	r.CLI("status")
	r.AwaitLog(`"type":"certificate.missing"`)
	r.Stop()
	if n := strings.Count(r.Log(), failure); n != 1 {
		t.Errorf("the failure was logged %d times", n)
	}
}
