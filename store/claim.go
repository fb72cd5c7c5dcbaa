package store

import (
	"context"
	"time"
)

// Reap takes their tasks from the workspace's owners that have died.
func (s *Store) Reap(ctx context.Context, workspace string, now time.Time) error {
	owners, err := list(ctx, s.readers, column[string], `
		SELECT DISTINCT owner FROM tasks
		WHERE workspace_id = `+workspaceByPath+` AND finished_at IS NULL AND owner IS NOT NULL`, workspace)
	if err != nil {
		return s.explain(err)
	}
	for _, owner := range owners {
		if s.Alive(owner) {
			continue
		}
		err := s.write(func(w *writer) error {
			if err := w.lock("reap " + owner); err != nil {
				return err
			}
			const held = ` WHERE workspace_id = ` + workspaceByPath + ` AND finished_at IS NULL AND owner = ?`
			_, err := w.exec(`INSERT INTO task_events (task_id, at, event, detail) SELECT id, ?, 'crashed', ? FROM tasks`+held,
				stamp(now), "process "+owner+" ended without releasing it", workspace, owner)
			if err != nil {
				return err
			}
			_, err = w.exec(`
				UPDATE tasks SET owner = NULL, running = FALSE, activity = '',
					crashes = crashes + CASE WHEN running THEN 1 ELSE 0 END`+held, workspace, owner)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Claim gives a task to owner at the next epoch, which fences whoever had it.
// It refuses with [ErrFenced] if the task has settled, parked or changed hands
// since it was read, or if another host is at it. It is not progress, and leaves UpdatedAt alone.
func (s *Store) Claim(task Task, owner string) (Task, error) {
	err := s.write(func(w *writer) error {
		return w.guard(ErrFenced, `
			UPDATE tasks SET owner = ?, epoch = epoch + 1, running = FALSE
			WHERE id = (
				SELECT id FROM tasks WHERE id = ? AND epoch = ? AND finished_at IS NULL AND NOT parked
				/* postgres: FOR UPDATE SKIP LOCKED */)`, owner, task.ID, task.Epoch)
	})
	task.Owner, task.Epoch, task.Running = owner, task.Epoch+1, false
	return task, err
}

// Start marks a queued task as running. It refuses with [ErrFenced], or with
// [ErrExclusive] if the task is exclusive and another such task of the
// workspace is running or was queued before it.
func (s *Store) Start(task Task, activity string, now time.Time) error {
	return s.write(func(w *writer) error {
		if _, err := w.fence(task); err != nil {
			return err
		}
		if task.Exclusive {
			if err := w.lock("exclusive " + task.Workspace); err != nil {
				return err
			}
		}
		return w.guard(ErrExclusive, `
			UPDATE tasks SET running = TRUE, activity = ?, updated_at = ?
			WHERE id = ? AND NOT (exclusive AND EXISTS (
				SELECT 1 FROM tasks other
				WHERE other.workspace_id = tasks.workspace_id AND other.finished_at IS NULL AND other.owner IS NOT NULL
					AND other.exclusive AND other.id <> tasks.id AND (other.running OR other.seq < tasks.seq)))`,
			activity, stamp(now), task.ID)
	})
}

// RequestCancel asks for a task and its descendants to be cancelled. From then
// on none of their calls can be dispatched. It does nothing to a settled task.
func (s *Store) RequestCancel(taskID string, event Event) error {
	return s.write(func(w *writer) error {
		rootID, err := w.lockTree(taskID)
		if err != nil {
			return err
		}
		changed, err := w.exec(withSubtree+`
			UPDATE tasks SET cancel_requested_at = ?, parked = `+hasUnsettledChild+`
			WHERE id IN (SELECT id FROM subtree) AND finished_at IS NULL AND cancel_requested_at IS NULL`, taskID, stamp(event.At))
		if err != nil || changed == 0 {
			return err
		}
		if err := w.putEvent(taskID, event); err != nil {
			return err
		}
		return w.notify(Notice{RootID: rootID, Work: true})
	})
}

// CancelRequests lists the owner's tasks that somebody has asked to cancel.
func (s *Store) CancelRequests(ctx context.Context, owner string) ([]string, error) {
	ids, err := list(ctx, s.readers, column[string], `
		SELECT id FROM tasks WHERE owner = ? AND finished_at IS NULL AND cancel_requested_at IS NOT NULL`, owner)
	return ids, s.explain(err)
}
