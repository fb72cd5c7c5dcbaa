package store

import (
	"context"
	"time"
)

// DailyUsage sums the steps of one agent on one model in one day.
type DailyUsage struct {
	// Day is a date in UTC, such as 2026-03-01.
	Day, Workspace, Agent, Provider, Model string
	Steps                                  int
	Usage
}

// Usage sums the steps that started at or after since, oldest day first. It
// covers one workspace, or all if workspace is empty.
func (s *Store) Usage(ctx context.Context, workspace string, since time.Time) ([]DailyUsage, error) {
	fields := func(u *DailyUsage) []any {
		return []any{&u.Day, &u.Workspace, &u.Agent, &u.Provider, &u.Model, &u.Steps, &u.Input, &u.Cached, &u.Output}
	}
	usage, err := list(ctx, s.readers, fields, `
		SELECT substr(started_at, 1, 10), workspace, agent, provider, model,
			count(*), sum(input_tokens), sum(cached_tokens), sum(output_tokens)
		FROM model_audit
		WHERE ? IN ('', workspace) AND started_at >= ?
		GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5`, workspace, stamp(since).String)
	return usage, s.explain(err)
}

// Backlog counts what is open in the whole journal.
type Backlog struct {
	Running, Queued, Parked    int
	AwaitingApproval, Blocking int
}

// Backlog reads only the rows that it counts.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	fields := func(b *Backlog) []any {
		return []any{&b.Running, &b.Queued, &b.Parked, &b.AwaitingApproval, &b.Blocking}
	}
	backlog, err := one(ctx, s.readers, fields, `
		SELECT count(*) FILTER (WHERE running), count(*) FILTER (WHERE NOT running AND NOT parked), count(*) FILTER (WHERE parked),
			(SELECT count(*) FROM tool_dispatches WHERE state = 'awaiting_approval'),
			(SELECT count(*) FROM tool_dispatches WHERE blocking)
		FROM tasks INDEXED BY tasks_unsettled WHERE finished_at IS NULL`)
	return backlog, s.explain(err)
}
