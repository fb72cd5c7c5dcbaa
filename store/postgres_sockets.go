package store

import (
	"context"
	"net"
	"sync"
	"time"
)

// sockets knows a journal's open connections. Its zero value is ready.
type sockets struct{ open sync.Map }

func (s *sockets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout:         silenceLimit,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 4},
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.open.Store(conn, nil)
	return socket{conn, s}, nil
}

func (s *sockets) closeAll() {
	for conn := range s.open.Range {
		_ = socket{conn.(net.Conn), s}.Close()
	}
}

type socket struct {
	net.Conn
	of *sockets
}

func (s socket) Close() error {
	s.of.open.Delete(s.Conn)
	return s.Conn.Close()
}
