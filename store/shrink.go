package store

import (
	"context"
)

// vacuumBatch is how many pages one transaction frees.
const vacuumBatch = 2048

// shrink drops unused definitions and returns free pages to the file system.
func (s *Store) shrink(ctx context.Context) error {
	file, isFile := s.db.(sqliteFile)
	err := s.write(func(w *writer) error {
		// PostgreSQL must wait for those who have just found a definition present.
		if !isFile {
			if _, err := w.exec(`LOCK TABLE definitions IN EXCLUSIVE MODE`); err != nil {
				return err
			}
		}
		_, err := w.exec(`
			DELETE FROM definitions
			WHERE digest NOT IN (SELECT definition_digest FROM tasks UNION SELECT definition_digest FROM steps)`)
		return err
	})
	if !isFile {
		return err // autovacuum makes the space reusable
	}
	for free := 1; err == nil && free > 0 && ctx.Err() == nil; {
		err = s.write(func(w *writer) (err error) {
			free, err = w.vacuum()
			return err
		})
	}
	if err != nil {
		return err
	}
	// The file shrinks at a checkpoint. This connection has no busy time-out:
	// if a reader is in the way, a later checkpoint does the job.
	db := file.pool("_pragma=busy_timeout(0)")
	defer db.Close()
	_, err = db.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return s.explain(err)
}

// vacuum frees some pages. It returns how many are left, or 0 if it is stuck.
func (w *writer) vacuum() (left int, err error) {
	var before int
	if err := w.get(`PRAGMA freelist_count`, nil, &before); err != nil {
		return 0, err
	}
	for range min(before, vacuumBatch) {
		if _, err := w.exec(`PRAGMA incremental_vacuum(1)`); err != nil {
			return 0, err
		}
	}
	if err := w.get(`PRAGMA freelist_count`, nil, &left); err != nil || left == before {
		return 0, err
	}
	return left, nil
}
