package store

import (
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// The journal as a whole cannot be used.
var (
	ErrNewer   = errors.New("a newer errand has written to it; upgrade errand, or set ERRAND_HOME to another folder")
	ErrDamaged = errors.New("it is damaged")
	// ErrUnavailable is a fault that may pass, such as a full disk.
	ErrUnavailable = errors.New("it is unavailable")
	errClosed      = errors.New("it is closed")
)

// A refusal is a guard's answer, not a fault: nothing was written.
type refusal string

func (r refusal) Error() string { return string(r) }

// The refusals.
const (
	ErrNotFound        = refusal("not in the journal")
	ErrFenced          = refusal("the task has settled or has another owner")
	ErrCancelRequested = refusal("the task is being cancelled")
	ErrExclusive       = refusal("another exclusive turn comes first")
	ErrDuplicate       = refusal("the idempotency key is in use")
	ErrSessionMoved    = refusal("the session has a newer turn")
	ErrNotAwaiting     = refusal("the dispatch does not wait for approval")
	ErrNotBlocking     = refusal("the dispatch does not wait for a resolution")
)

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// explain adds the journal's path and the remedy to a fault.
func (s *Store) explain(err error) error {
	if err == nil || isRefusal(err) {
		return err
	}
	switch primaryCode(err) {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		err = fmt.Errorf("%w: %w; its disk is full or failing, so free some space or repair it", ErrUnavailable, err)
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		err = fmt.Errorf("%w: %w; check that you may write to the file and its folder", ErrUnavailable, err)
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL:
		err = fmt.Errorf("%w: %w; end the write transaction that another program holds open, or continue an errand that was stopped inside one", ErrUnavailable, err)
	}
	if errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%w; errand never replaces a journal: restore a backup, salvage it with sqlite3's .recover, or move it and its -wal file away", err)
	}
	return fmt.Errorf("journal %s: %w", s.Path(), err)
}

// primaryCode is SQLite's result code, or 0 if the error is not SQLite's.
func primaryCode(err error) int {
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		return cause.Code() & 0xff
	}
	return 0
}
