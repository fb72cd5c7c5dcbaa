package store

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"
)

// An owner of a PostgreSQL journal holds a session advisory lock. If it loses
// its session it takes the lock again; whatever was taken from it meanwhile is
// fenced by the epoch.

const (
	heartbeat = time.Second
	// silenceLimit is how long a connection may fail to answer before all of the
	// process's are given up. It is past the time at which the server drops them.
	silenceLimit = 12 * time.Second
)

func (pg *postgres) hold(ctx context.Context, owner string) (release func(), err error) {
	acquire := func(ctx context.Context) (*pgx.Conn, error) {
		return pg.session(ctx, `SELECT pg_advisory_lock(hashtextextended($1, 0))`, owner)
	}
	conn, err := acquire(ctx)
	if err != nil {
		return nil, err
	}
	held, stop := context.WithCancel(context.Background())
	var keeper sync.WaitGroup
	keeper.Go(func() {
		for pg.keep(held, conn); held.Err() == nil; pg.keep(held, conn) {
			if conn, err = backoff.RetryWithData(func() (*pgx.Conn, error) { return acquire(held) }, reconnecting(held)); err != nil {
				return
			}
		}
	})
	return func() {
		stop()
		keeper.Wait()
	}, nil
}

// keep returns once the session is lost or ctx has ended, with its lock released.
func (pg *postgres) keep(ctx context.Context, conn *pgx.Conn) {
	defer hangUp(conn)
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		waiting, cancel := context.WithTimeout(context.Background(), silenceLimit)
		err := conn.Ping(waiting)
		if waiting.Err() != nil {
			pg.sockets.closeAll() // the others would wait for many minutes
		}
		if cancel(); err != nil {
			return
		}
	}
}

// session opens a connection of its own, and runs one statement on it.
func (pg *postgres) session(ctx context.Context, statement string, args ...any) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, pg.config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, statement, args...); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// The end of the session would do this too, but only after Close has returned.
	_, _ = conn.Exec(ctx, `SELECT pg_advisory_unlock_all()`)
	_ = conn.Close(ctx)
}

// alive gives every owner ten seconds to come back after the server has
// restarted, so that a restart makes no call in flight ambiguous.
func (*postgres) alive(q querier, owner string) bool {
	dead, err := one(context.Background(), q, column[bool], `
		SELECT pg_postmaster_start_time() < now() - interval '10 seconds' AND pg_try_advisory_xact_lock_shared(hashtextextended(?, 0))`, owner)
	return err != nil || !dead
}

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
