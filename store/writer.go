package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// maxBatch bounds how long one transaction keeps other processes waiting.
const maxBatch = 256

// A change is one caller's part of a transaction. It returns a refusal only
// before it has written anything, so its neighbours need no savepoint. It may
// be run a second time after a rollback.
type change func(w *writer) error

type request struct {
	change change
	done   chan error
}

// writer owns the process's one writing connection.
type writer struct {
	db         *sql.DB
	conn       *sql.Conn
	version    int64
	statements map[string]*sql.Stmt

	requests  chan request
	closing   chan struct{}
	closeOnce sync.Once
	stopped   sync.WaitGroup
}

func startWriter(db *sql.DB, version int64) (*writer, error) {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	w := &writer{
		db: db, conn: conn, version: version,
		statements: map[string]*sql.Stmt{},
		requests:   make(chan request),
		closing:    make(chan struct{}),
	}
	w.stopped.Go(w.run)
	return w, nil
}

// write applies c, all or nothing, and returns once it is on disk.
func (s *Store) write(c change) error {
	req := request{change: c, done: make(chan error, 1)}
	select {
	case s.writer.requests <- req:
		return s.explain(<-req.done)
	case <-s.writer.closing:
		return s.explain(errClosed)
	}
}

func (w *writer) run() {
	for {
		select {
		case first := <-w.requests:
			w.serve(w.gather(first))
		case <-w.closing:
			return
		}
	}
}

// gather takes whatever else is waiting. There is no timer: a batch is what
// queued up during the previous fsync.
func (w *writer) gather(first request) []request {
	batch := []request{first}
	for len(batch) < maxBatch {
		select {
		case next := <-w.requests:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

func (w *writer) serve(batch []request) {
	results := make([]error, len(batch))
	changeFailed := false
	err := w.transact(func() error {
		for i, req := range batch {
			results[i] = req.change(w)
			if results[i] != nil && !isRefusal(results[i]) {
				changeFailed = true
				return results[i]
			}
		}
		return nil
	})
	for i, req := range batch {
		switch {
		case err == nil:
			req.done <- results[i]
		case changeFailed && len(batch) > 1:
			w.serve(batch[i : i+1]) // so that one caller's fault stays its own
		default:
			req.done <- err
		}
	}
}

func (w *writer) transact(body func() error) (err error) {
	if _, err := w.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _ = w.exec(`ROLLBACK`) // after some faults SQLite has already done so
		}
	}()
	var version int64
	if err := w.get(selectVersion, nil, &version); err != nil {
		return err
	}
	if version > w.version {
		return ErrNewer
	}
	if err := body(); err != nil {
		return err
	}
	_, err = w.exec(`COMMIT`)
	return err
}

// exec runs a statement and returns the number of rows that it changed.
func (w *writer) exec(query string, args ...any) (int64, error) {
	stmt, err := w.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// guard runs a statement, and returns refused if it changed no row.
func (w *writer) guard(refused error, query string, args ...any) error {
	changed, err := w.exec(query, args...)
	if err == nil && changed == 0 {
		return refused
	}
	return err
}

// get scans one row into dest, or returns [ErrNotFound].
func (w *writer) get(query string, args []any, dest ...any) error {
	stmt, err := w.prepare(query)
	if err != nil {
		return err
	}
	err = stmt.QueryRow(args...).Scan(dest...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

func (w *writer) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := w.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := w.conn.PrepareContext(context.Background(), query)
	if err == nil {
		w.statements[query] = stmt
	}
	return stmt, err
}

func (w *writer) close() error {
	w.closeOnce.Do(func() { close(w.closing) })
	w.stopped.Wait()
	for _, stmt := range w.statements {
		_ = stmt.Close()
	}
	return errors.Join(w.conn.Close(), w.db.Close())
}
