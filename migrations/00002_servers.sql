-- What errand remembers about the entries of the server lists. The entries
-- themselves stay in their files, and no value of a ${NAME} is ever kept.

-- +goose Up
-- A project's entry runs only while its digest is the approved one.
CREATE TABLE server_approvals (
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id),
    server       TEXT NOT NULL,
    digest       TEXT NOT NULL,
    -- The entry as the person saw it, to show what has changed since.
    entry        TEXT NOT NULL,
    approved_by  TEXT NOT NULL,
    approved_at  TEXT NOT NULL,

    PRIMARY KEY (workspace_id, server)
);

-- The last news of each server: a check, or a hosted copy's start or stop.
CREATE TABLE server_health (
    scope      TEXT NOT NULL,
    -- The project, or the home folder for the user's list.
    folder     TEXT NOT NULL,
    server     TEXT NOT NULL,
    digest     TEXT NOT NULL,
    failed     BOOLEAN NOT NULL,
    reason     TEXT NOT NULL,
    checked_at TEXT NOT NULL,

    PRIMARY KEY (scope, folder, server, digest)
);

-- A run that a trigger owes. Its task will have this idempotency key, so a host
-- that finds the row after a crash can tell whether the task was made.
CREATE TABLE trigger_runs (
    workspace_id    INTEGER NOT NULL REFERENCES workspaces (id),
    trigger_id      TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,

    PRIMARY KEY (workspace_id, trigger_id)
);
