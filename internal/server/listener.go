package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirhq/weir/internal/ingest"
)

const (
	maxHeaderBytes = 64 << 10
	maxConnections = 4096
	// idleTimeout is above that of common load balancers, which would otherwise reuse a connection as it closes.
	idleTimeout = 75 * time.Second
	// requestGrace is how long requests in progress get at shutdown. An answer is never later than 4 s.
	requestGrace = 4 * time.Second
)

// A listener is one of the two HTTP servers.
type listener struct {
	socket      net.Listener
	server      *http.Server
	certificate *certificate
	log         *slog.Logger
	connections atomic.Int64
	served      chan struct{}
}

func (s *Server) listen() (err error) {
	if s.inbound, err = s.bind(s.options.Listen, "--listen"); err != nil {
		return err
	}
	if s.admin, err = s.bind(s.options.AdminListen, "--admin-listen"); err != nil {
		return err
	}
	// Only the inbound one bounds a whole request: the admin one has streams.
	s.inbound.server.ReadTimeout = ingest.ReadTimeout
	s.inbound.server.MaxHeaderBytes = ingest.MaxHeaderBytes
	return s.secure()
}

func (s *Server) bind(address, flag string) (*listener, error) {
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	l := &listener{socket: socket, log: s.log, served: make(chan struct{})}
	s.network.AddListener(l.address())
	l.server = &http.Server{
		ReadHeaderTimeout: ingest.ReadTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(serverErrors{s.log.Handler()}, slog.LevelError), ConnState: l.limitConnections,
		// HTTP/2 would let one connection hold many bodies, past the bound on memory.
		Protocols: new(http.Protocols),
	}
	l.server.Protocols.SetHTTP1(true)
	return l, nil
}

func (l *listener) address() netip.AddrPort { return l.socket.Addr().(*net.TCPAddr).AddrPort() }

func (l *listener) url() string {
	scheme, address := "http", l.address()
	if l.server.TLSConfig != nil {
		scheme = "https"
	}
	if address.Addr().IsUnspecified() {
		return fmt.Sprintf("%s://localhost:%d", scheme, address.Port())
	}
	return scheme + "://" + netip.AddrPortFrom(address.Addr().Unmap(), address.Port()).String()
}

func (l *listener) limitConnections(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if l.connections.Add(1) <= maxConnections {
			return
		}
		if _, secure := conn.(*tls.Conn); !secure {
			_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\n"+
				"Content-Length: 21\r\n\r\ntoo many connections\n")
		}
		_ = conn.Close()
	case http.StateClosed, http.StateHijacked:
		l.connections.Add(-1)
	default:
	}
}

// serve answers in the background. Requests' contexts end with base.
func (l *listener) serve(base context.Context, handler http.Handler) {
	l.server.Handler = handler
	l.server.BaseContext = func(net.Listener) context.Context { return base }
	go func() {
		defer close(l.served)
		socket := l.socket
		if l.server.TLSConfig != nil {
			socket = tls.NewListener(socket, l.server.TLSConfig)
		}
		if err := l.server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			l.log.Error("a listener stopped", "address", l.address(), "error", err)
		}
	}()
}

func (l *listener) shutdown() {
	ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close()
	}
	<-l.served
}

// close is for a listener that never served.
func (l *listener) close() error {
	if l == nil {
		return nil
	}
	return l.socket.Close()
}

// serverErrors drops net/http's lines about handshakes, which any stranger can fail.
type serverErrors struct{ slog.Handler }

func (h serverErrors) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "http: TLS handshake error") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
