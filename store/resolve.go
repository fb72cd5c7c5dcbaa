package store

import "context"

// Blocker is a call that stops its session until a person resolves it. Its one
// attempt is the ambiguous one.
type Blocker struct {
	Call
	TaskID, SessionID, Agent string
}

// The CROSS JOIN makes SQLite start from the few blocking rows.
const selectBlockers = `
	SELECT t.id, s.id, s.agent,` + callColumns + `
	FROM tool_dispatches d
	CROSS JOIN tool_calls c
	CROSS JOIN tasks t
	CROSS JOIN sessions s
	WHERE d.blocking AND c.id = d.dispatch_id AND t.id = c.task_id AND s.id = t.session_id
		AND t.workspace_id = ` + workspaceByPath + ` AND (? IN ('', s.id))
	ORDER BY t.seq, c.message_seq, c.position`

// Blockers lists a workspace's blocking calls, oldest first: all of them, or
// one session's if sessionID is set.
func (s *Store) Blockers(ctx context.Context, workspace, sessionID string) ([]Blocker, error) {
	fields := func(b *Blocker) []any {
		return append([]any{&b.TaskID, &b.SessionID, &b.Agent}, callFields(&b.Call)...)
	}
	blockers, err := list(ctx, s.readers, fields, selectBlockers, workspace, sessionID)
	return blockers, s.explain(err)
}

// Resolve records what became of a blocking dispatch, which stays ambiguous and
// stops blocking. It refuses with [ErrNotFound] or [ErrNotBlocking]: a
// resolution is given once, since the model may already have read it.
func (s *Store) Resolve(dispatchID string, r Resolution) (sessionID string, err error) {
	err = s.write(func(w *writer) error {
		err := w.get(`SELECT t.session_id FROM tool_calls c JOIN tasks t ON t.id = c.task_id WHERE c.id = ?`,
			[]any{dispatchID}, &sessionID)
		if err != nil {
			return err
		}
		return w.guard(ErrNotBlocking, `
			UPDATE tool_dispatches
			SET blocking = FALSE, resolution = ?, resolved_result = ?, resolved_by = ?, resolved_at = ?
			WHERE dispatch_id = ? AND blocking`,
			r.Verdict, orNull(r.Result), r.By, stamp(r.At), dispatchID)
	})
	return sessionID, err
}
