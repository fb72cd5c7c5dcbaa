package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

// pruneBatch keeps transactions small, so that running turns keep their pace.
const pruneBatch = 100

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

// selectPrunable measures the family of the session ?1, and finds no row if a
// member has a task that ended at or after ?2, or a blocking dispatch.
const selectPrunable = withFamily + `
	SELECT (SELECT count(*) FROM family),
		(SELECT count(*) FROM family f JOIN tasks t ON t.session_id = f.id),
		(SELECT count(*) FROM family f JOIN tasks t ON t.session_id = f.id JOIN tool_calls c ON c.task_id = t.id)
	FROM sessions s
	WHERE s.id = ?1
		AND NOT EXISTS (
			SELECT 1 FROM family f JOIN tasks t ON t.session_id = f.id WHERE t.finished_at IS NULL OR t.finished_at >= ?2)
		AND NOT EXISTS (
			SELECT 1 FROM family f JOIN tasks t ON t.session_id = f.id JOIN tool_calls c ON c.task_id = t.id
			JOIN tool_dispatches d ON d.dispatch_id = c.id WHERE d.blocking) `

// selectForks finds the sessions that start with the history of that family.
const selectForks = withFamily + `SELECT s.id FROM family f JOIN sessions s ON s.fork_of = f.id`

func prunedFields(p *Pruned) []any { return []any{&p.Sessions, &p.Tasks, &p.Dispatches} }

// planPrune lists the sessions that can go, each with those it delegated to.
// The newest come first, so that a fork goes before its source.
func (s *Store) planPrune(ctx context.Context, p Prune) (ids []string, total Pruned, err error) {
	old, err := list(ctx, s.readers, column[string], `
		SELECT s.id FROM sessions s JOIN workspaces w ON w.id = s.workspace_id
		WHERE s.parent_id IS NULL AND s.created_at < ? AND ? IN ('', w.path)
		ORDER BY s.created_at DESC`, stamp(p.Cutoff), p.Workspace)
	if err != nil {
		return nil, total, err
	}
	going := map[string]bool{}
	for _, id := range old {
		size, err := one(ctx, s.readers, prunedFields, selectPrunable, id, stamp(p.Cutoff))
		if errors.Is(err, ErrNotFound) {
			continue
		}
		forks, forksErr := list(ctx, s.readers, column[string], selectForks, id)
		if err := errors.Join(err, forksErr); err != nil {
			return nil, total, err
		}
		if !slices.ContainsFunc(forks, func(fork string) bool { return !going[fork] }) {
			ids, going[id] = append(ids, id), true
			total.add(size)
		}
	}
	return ids, total, nil
}

// Prune deletes whole sessions that settled before the cutoff and have no
// blocking dispatch, gives their space back, and leaves a row in prunes. A tree
// of delegations goes whole or not at all, and a fork keeps its source.
func (s *Store) Prune(ctx context.Context, p Prune, now time.Time) (Pruned, error) {
	sessions, planned, err := s.planPrune(ctx, p)
	if err != nil || p.DryRun {
		return planned, s.explain(err)
	}

	var total Pruned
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

func (w *writer) deleteSessions(batch []string, cutoff time.Time, record int64) (Pruned, error) {
	var deleted Pruned
	for _, id := range batch {
		// On PostgreSQL, this waits for a task or a fork that is being added.
		_, err := w.exec(withFamily+`SELECT 1 FROM sessions WHERE id IN (SELECT id FROM family) /* postgres: FOR UPDATE */`, id)
		if err != nil {
			return deleted, err
		}
		var size Pruned
		err = w.get(selectPrunable+`AND NOT EXISTS (SELECT 1 FROM family f JOIN sessions fork ON fork.fork_of = f.id)`,
			[]any{id, stamp(cutoff)}, prunedFields(&size)...)
		if errors.Is(err, ErrNotFound) {
			continue // somebody continued or forked it meanwhile
		}
		if err == nil {
			_, err = w.exec(`DELETE FROM sessions WHERE id = ?`, id)
		}
		if err != nil {
			return deleted, err
		}
		deleted.add(size)
	}
	_, err := w.exec(`UPDATE prunes SET sessions = sessions + ?, tasks = tasks + ?, dispatches = dispatches + ? WHERE id = ?`,
		deleted.Sessions, deleted.Tasks, deleted.Dispatches, record)
	return deleted, err
}
