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
