-- Indexes for finding what went wrong. Both are partial, so a task or a
-- dispatch that ends well writes nothing to them.

-- +goose Up
CREATE INDEX tasks_unanswered ON tasks (status) WHERE error_kind IS NOT NULL OR status = 'cancelled';
CREATE INDEX tool_dispatches_unsuccessful ON tool_dispatches (state) WHERE state IN ('failed', 'not_sent', 'ambiguous');
