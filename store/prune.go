package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"
)

// Pruning works in small transactions so that running turns keep their pace.
const (
	pruneBatch  = 100  // sessions
	vacuumBatch = 2048 // pages
)

// Prune says what to delete from the journal.
type Prune struct {
	// Workspace is empty for all of them.
	Workspace string
	// Cutoff is the time before which a session's last task must have settled.
	Cutoff time.Time
	// DryRun counts and deletes nothing.
	DryRun bool
	OSUser string
}

// Pruned counts what a prune deleted.
type Pruned struct {
	Sessions, Tasks, Dispatches int
}

func (p *Pruned) add(other Pruned) {
	p.Sessions += other.Sessions
	p.Tasks += other.Tasks
	p.Dispatches += other.Dispatches
}

// selectPrunable takes the cutoff as ?1.
const selectPrunable = `
	SELECT s.id, (SELECT count(*) FROM tasks WHERE session_id = s.id),
		(SELECT count(*) FROM tasks t JOIN tool_calls c ON c.task_id = t.id WHERE t.session_id = s.id)
	FROM sessions s JOIN workspaces w ON w.id = s.workspace_id
	WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE session_id = s.id AND (finished_at IS NULL OR finished_at >= ?1))
		AND NOT EXISTS (
			SELECT 1 FROM tasks t JOIN tool_calls c ON c.task_id = t.id JOIN tool_dispatches d ON d.dispatch_id = c.id
			WHERE t.session_id = s.id AND d.blocking) `

type prunable struct {
	id   string
	size Pruned
}

func prunableFields(p *prunable) []any {
	p.size.Sessions = 1
	return []any{&p.id, &p.size.Tasks, &p.size.Dispatches}
}

// Prune deletes whole sessions that settled before the cutoff and have no
// blocking dispatch, gives their space back, and leaves a row in prunes.
func (s *Store) Prune(ctx context.Context, p Prune, now time.Time) (Pruned, error) {
	var total Pruned
	sessions, err := list(ctx, s.readers, prunableFields, selectPrunable+`AND ?2 IN ('', w.path)`, stamp(p.Cutoff), p.Workspace)
	if err != nil || p.DryRun {
		for _, session := range sessions {
			total.add(session.size)
		}
		return total, s.explain(err)
	}

	var record int64
	err = s.write(func(w *writer) error {
		return w.get(`INSERT INTO prunes (ran_at, os_user, workspace, cutoff) VALUES (?, ?, ?, ?) RETURNING id`,
			[]any{stamp(now), p.OSUser, orNull(p.Workspace), stamp(p.Cutoff)}, &record)
	})
	if err != nil {
		return total, err
	}
	for batch := range slices.Chunk(sessions, pruneBatch) {
		var deleted Pruned
		err := s.write(func(w *writer) (err error) {
			deleted, err = w.deleteSessions(batch, p.Cutoff, record)
			return err
		})
		if err != nil {
			return total, err
		}
		total.add(deleted)
		if ctx.Err() != nil {
			return total, ctx.Err()
		}
	}
	return total, s.shrink(ctx)
}

func (w *writer) deleteSessions(batch []prunable, cutoff time.Time, record int64) (Pruned, error) {
	var deleted Pruned
	for _, session := range batch {
		err := w.get(selectPrunable+`AND s.id = ?2`, []any{stamp(cutoff), session.id}, prunableFields(&session)...)
		if errors.Is(err, ErrNotFound) {
			continue // somebody continued it meanwhile
		}
		if err == nil {
			_, err = w.exec(`DELETE FROM sessions WHERE id = ?`, session.id)
		}
		if err != nil {
			return deleted, err
		}
		deleted.add(session.size)
	}
	_, err := w.exec(`UPDATE prunes SET sessions = sessions + ?, tasks = tasks + ?, dispatches = dispatches + ? WHERE id = ?`,
		deleted.Sessions, deleted.Tasks, deleted.Dispatches, record)
	return deleted, err
}

// shrink drops unused definitions and returns free pages to the file system.
func (s *Store) shrink(ctx context.Context) error {
	err := s.write(func(w *writer) error {
		_, err := w.exec(`
			DELETE FROM definitions
			WHERE digest NOT IN (SELECT definition_digest FROM tasks UNION SELECT definition_digest FROM steps)`)
		return err
	})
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
	db, err := sql.Open("sqlite", s.dsn("_pragma=busy_timeout(0)"))
	if err != nil {
		return err
	}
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
