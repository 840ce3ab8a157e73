package postgres

import (
	"context"
	"net"
	"sync"
)

// sockets knows every open connection. When a server vanishes without a word,
// as in a failover, closing them all frees its callers sooner than TCP would.
type sockets struct {
	open sync.Map // of *socket
}

type socket struct {
	net.Conn
	all *sockets
}

func (s *sockets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	tracked := &socket{conn, s}
	s.open.Store(tracked, nil)
	return tracked, nil
}

func (s *socket) Close() error {
	s.all.open.Delete(s)
	return s.Conn.Close()
}

func (s *sockets) closeAll() {
	for key := range s.open.Range {
		_ = key.(*socket).Close()
	}
}
