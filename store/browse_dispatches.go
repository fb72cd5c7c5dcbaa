package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// clockSlack is how far out of order the times of neighbouring calls may be
// before a list that is filtered by time can miss one.
const clockSlack = time.Hour

// DispatchFilter narrows a list of dispatches. An empty field lets all through.
type DispatchFilter struct {
	Workspace, TaskID, Server, Tool string
	State                           State
	// Period applies to the time at which the model asked for the call.
	Period Period
}

// DispatchRow is one attempt of a call, in a list.
type DispatchRow struct {
	ID, TaskID, Agent, Workspace string
	Server, Tool                 string
	// Arguments holds only their start.
	Arguments string
	Attempt   int
	State     State
	PlannedAt time.Time
	// Duration is zero unless the call was sent and has ended.
	Duration time.Duration
}

// BrowseDispatches reads a page of the dispatches of all workspaces.
func (s *Store) BrowseDispatches(ctx context.Context, filter DispatchFilter, paging Paging) (Page[DispatchRow], error) {
	search := filter.search()
	if search.key == callKey {
		if err := s.skipToPeriod(ctx, filter.Period, &search, &paging); err != nil {
			return Page[DispatchRow]{}, s.explain(err)
		}
	}
	fields := func(r *DispatchRow) []any {
		return []any{
			&r.ID, &r.TaskID, &r.Agent, &r.Workspace, &r.Server, &r.Tool, &r.Arguments,
			&r.Attempt, &r.State, asTime(&r.PlannedAt), asMillis(&r.Duration),
		}
	}
	page, err := browse(ctx, s.readers, search, paging, fields, `
		SELECT c.id, t.id, s.agent, w.path, c.server, c.tool, substr(c.arguments, 1, 200), d.attempt, d.state, c.planned_at, d.duration_ms
		FROM tool_dispatches d CROSS JOIN tool_calls c CROSS JOIN tasks t CROSS JOIN sessions s CROSS JOIN workspaces w
		WHERE d.rowid IN (SELECT value FROM json_each(?))
			AND c.id = d.dispatch_id AND t.id = c.task_id AND s.id = t.session_id AND w.id = t.workspace_id
		ORDER BY `+search.key+` DESC, d.attempt DESC`)
	return page, s.explain(err)
}

// ExportDispatches reads every row of tool_audit that passes the filter, newest first.
func (s *Store) ExportDispatches(ctx context.Context, filter DispatchFilter, out Table) error {
	// A connection of its own, so that a slow reader holds up no other.
	db := s.db.reading()
	defer db.Close()
	search := filter.search()
	return copyRows(ctx, adapted{s.db, db}, out, `
		SELECT a.* FROM `+search.source+` `+search.join+` CROSS JOIN tool_audit a`+where(search.indexed, search.filters)+`
			AND a.dispatch_id = c.id AND a.attempt = d.attempt
		ORDER BY `+search.key+` DESC`, search.args...)
}

// callKey orders calls as they were written.
const callKey = `c.rowid`

func (f DispatchFilter) search() search {
	const withAttempts = `CROSS JOIN tool_dispatches d ON d.dispatch_id = c.id`
	s := search{source: `tool_calls c`, join: withAttempts, key: callKey, id: `d.rowid`, args: []any{
		sql.Named("workspace", f.Workspace), sql.Named("task", f.TaskID), sql.Named("server", f.Server), sql.Named("tool", f.Tool),
		sql.Named("state", string(f.State)), sql.Named("since", stamp(f.Period.Since)), sql.Named("until", stamp(f.Period.Until)),
	}}
	callReach := scanReach
	switch {
	case f.State == "":
	case f.State == Succeeded || f.TaskID != "":
		s.filter(`d.state = :state`, lookupReach)
	case f.State.Final():
		s.source, s.key = `tool_dispatches d INDEXED BY tool_dispatches_unsuccessful`, `d.rowid`
		s.indexed = []string{`d.state IN ('failed', 'not_sent', 'ambiguous')`, `d.state = :state`}
		s.join, callReach = `CROSS JOIN tool_calls c ON c.id = d.dispatch_id`, lookupReach
	default: // only an unsettled task has such a dispatch
		s.source = `tasks t INDEXED BY tasks_unsettled CROSS JOIN tool_calls c ON c.task_id = t.id ` + withAttempts
		s.join, s.indexed = "", []string{`t.finished_at IS NULL`, `d.state = :state`}
	}
	if f.TaskID != "" {
		s.indexed = append(s.indexed, `c.task_id = :task`)
	}
	if f.Server != "" {
		s.filter(`c.server = :server`, callReach)
	}
	if f.Tool != "" {
		s.filter(`c.tool = :tool`, callReach)
	}
	if !f.Period.Since.IsZero() {
		s.filter(`c.planned_at >= :since`, callReach)
	}
	if !f.Period.Until.IsZero() {
		s.filter(`c.planned_at < :until`, callReach)
	}
	if f.Workspace != "" {
		s.filter(`(SELECT workspace_id FROM tasks WHERE id = c.task_id) = `+namedWorkspace, lookupReach)
	}
	return s
}

// skipToPeriod keeps a search among the calls around a period. Calls are written
// in nearly the order of their times, so that needs no index.
func (s *Store) skipToPeriod(ctx context.Context, period Period, search *search, paging *Paging) (err error) {
	if !period.Since.IsZero() {
		search.oldest, err = s.firstCallFrom(ctx, period.Since.Add(-clockSlack))
	}
	if err == nil && !period.Until.IsZero() && paging.From == 0 {
		paging.From, err = s.firstCallFrom(ctx, period.Until.Add(clockSlack))
	}
	return err
}

// firstCallFrom bisects for the lowest key whose call was planned at or after a time.
func (s *Store) firstCallFrom(ctx context.Context, at time.Time) (int64, error) {
	high, err := one(ctx, s.readers, column[int64], `SELECT COALESCE(max(rowid), 0) + 1 FROM tool_calls`)
	for low := int64(1); low < high && err == nil; {
		middle := low + (high-low)/2
		var planned string
		planned, err = one(ctx, s.readers, column[string], `SELECT planned_at FROM tool_calls WHERE rowid >= ? ORDER BY rowid LIMIT 1`, middle)
		switch {
		case errors.Is(err, ErrNotFound): // pruned just now
			high, err = middle, nil
		case planned >= stamp(at).String:
			high = middle
		default:
			low = middle + 1
		}
	}
	return high, err
}

// Call returns a call with all of its attempts, whether or not it needs a
// person, or [ErrNotFound].
func (s *Store) Call(ctx context.Context, dispatchID string) (Pending, error) {
	attempts, err := list(ctx, s.readers, pendingFields, selectPending+`AND d.dispatch_id = ? ORDER BY d.attempt`, dispatchID)
	if err != nil {
		return Pending{}, s.explain(err)
	}
	if len(attempts) == 0 {
		return Pending{}, ErrNotFound
	}
	call := attempts[0]
	for _, later := range attempts[1:] {
		call.Attempts = append(call.Attempts, later.Last())
	}
	return call, nil
}
