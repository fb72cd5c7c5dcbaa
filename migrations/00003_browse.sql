-- Indexes for the console's lists. The last two are partial, so a task or a
-- dispatch that ends well writes nothing to them.

-- +goose Up
CREATE INDEX tool_calls_by_time ON tool_calls (planned_at);
CREATE INDEX tasks_unanswered ON tasks (status, seq) WHERE error_kind IS NOT NULL OR status = 'cancelled';
CREATE INDEX tool_dispatches_unsuccessful ON tool_dispatches (state, finished_at) WHERE state = 'failed' OR state = 'not_sent' OR state = 'ambiguous';
