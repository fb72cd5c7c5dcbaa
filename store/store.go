// Package store is the journal: one SQLite file that many processes share.
// All of errand's SQL lives here.
//
// A write is on disk when its method returns nil. Writes take no context,
// because a cancelled one could not say whether it had happened; they queue for
// one writer, which commits whatever is waiting as a single transaction. Reads
// use connections of their own and never wait for a write.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the database/sql driver

	"errand/migrations"
)

const (
	journalFile = "journal.db"
	// lockWait bounds the wait for another process's write or migration.
	lockWait   = 30 * time.Second
	maxReaders = 4
)

// Store is an open journal. It is safe for concurrent use.
type Store struct {
	dir     string
	readers *readers
	writer  *writer
}

// Open opens the journal in the data folder dir, creating or migrating it if
// need be. One that is damaged ([ErrDamaged]) or from a newer errand
// ([ErrNewer]) is left as it is.
func Open(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	if err := os.MkdirAll(s.ownersDir(), 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w; set ERRAND_HOME to a folder that you can write to", err)
	}
	// Neither goose nor the switch to WAL copes with a second process.
	unlock, err := s.lockFolder(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	if err := s.open(ctx); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

// Path is the journal's file.
func (s *Store) Path() string { return filepath.Join(s.dir, journalFile) }

// Close waits for the writes in progress and closes the journal.
func (s *Store) Close() error {
	// The writer goes last: only it can fold the WAL back into the file.
	return errors.Join(s.readers.db.Close(), s.writer.close())
}

func (s *Store) open(ctx context.Context) (err error) {
	readDB, err := sql.Open("sqlite", s.dsn("mode=ro"))
	if err != nil {
		return err
	}
	defer closeOnError(readDB, &err)
	readDB.SetMaxOpenConns(maxReaders)
	readDB.SetMaxIdleConns(maxReaders)

	version, err := s.inspect(ctx, readDB)
	if err != nil {
		return err
	}
	params := []string{
		"_txlock=immediate", "_foreign_keys=1", "_journal_mode=WAL", "_synchronous=FULL",
		"_pragma=fullfsync(1)", // on macOS, a plain fsync stops at the drive's cache
		"_pragma=journal_size_limit(16777216)",
	}
	if version == 0 {
		// This takes the write lock, so it is asked for only when it matters.
		params = append(params, "_auto_vacuum=INCREMENTAL")
	}
	writeDB, err := sql.Open("sqlite", s.dsn(params...))
	if err != nil {
		return err
	}
	defer closeOnError(writeDB, &err)

	latest, err := migrate(ctx, writeDB, version)
	if err != nil {
		return err
	}
	s.readers = &readers{db: readDB}
	s.writer, err = startWriter(writeDB, latest)
	return err
}

// inspect returns the journal's schema version without writing to it, and
// creates an empty file if there is none.
func (s *Store) inspect(ctx context.Context, db *sql.DB) (version int64, err error) {
	if isEmpty(s.Path()) {
		if !isEmpty(s.Path() + "-wal") {
			// SQLite would start afresh and delete the WAL.
			return 0, fmt.Errorf("%w: the file is missing or empty, but its -wal file is not", ErrDamaged)
		}
		// SQLite gives the WAL this file's mode.
		file, err := os.OpenFile(s.Path(), os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return 0, err
		}
		return 0, file.Close()
	}
	var tables, ours int
	err = db.QueryRowContext(ctx, `
		SELECT count(*), count(*) FILTER (WHERE name = 'goose_db_version')
		FROM sqlite_schema WHERE type = 'table'`).Scan(&tables, &ours)
	if err != nil || tables == 0 {
		return 0, err
	}
	if ours == 0 {
		return 0, fmt.Errorf("%w: it is some other program's database", ErrDamaged)
	}
	err = db.QueryRowContext(ctx, selectVersion).Scan(&version)
	return version, err
}

const selectVersion = `SELECT COALESCE(max(version_id), 0) FROM goose_db_version`

// migrate brings a journal at the given version up to date, and returns the
// version that this errand writes. It connects only if there is work to do.
func migrate(ctx context.Context, db *sql.DB, version int64) (latest int64, err error) {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, migrations.FS, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return 0, err
	}
	sources := provider.ListSources()
	latest = sources[len(sources)-1].Version
	switch {
	case version > latest:
		return 0, ErrNewer
	case version < latest:
		_, err = provider.Up(ctx)
	}
	return latest, err
}

// lockFolder takes the lock that orders changes to the data folder's files.
func (s *Store) lockFolder(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(s.dir, "open.lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w; check that the folder is writable and that no stopped errand holds the lock", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

func (s *Store) dsn(params ...string) string {
	params = append(params, fmt.Sprintf("_busy_timeout=%d", lockWait.Milliseconds()))
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(s.Path()), "/"),
		RawQuery: strings.Join(params, "&"),
	}
	return address.String()
}

func isEmpty(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
}

func closeOnError(db *sql.DB, err *error) {
	if *err != nil {
		_ = db.Close()
	}
}
