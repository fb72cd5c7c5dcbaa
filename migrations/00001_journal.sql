-- A workspace has sessions, and a session has tasks, one per turn. A task has
-- messages: the input, then one reply per step that produced one. A reply has
-- tool calls, and each attempt to send a call is a row of tool_dispatches.
--
-- Text is stored once. The history that a model sees is rebuilt from messages,
-- calls and dispatches; status and resumability are read from the same rows.
-- Times are ISO 8601 UTC text with milliseconds, so they sort as they read.
-- Lists of states are spelled with OR, because for an IN of three or more SQLite
-- builds a table at every write.

-- +goose Up
-- What SQLite has built in, so that queries on the views work on both.
-- postgres: CREATE FUNCTION json_valid(doc TEXT) RETURNS BOOLEAN LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN doc::json IS NOT NULL; EXCEPTION WHEN OTHERS THEN RETURN FALSE; END $$;
-- postgres: CREATE FUNCTION json_quote(doc TEXT) RETURNS TEXT LANGUAGE sql STABLE RETURN to_json(doc)::text;
-- postgres: CREATE FUNCTION json_field(doc TEXT, field TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE RETURN doc::json ->> field;
-- postgres: CREATE OPERATOR ->> (LEFTARG = TEXT, RIGHTARG = TEXT, FUNCTION = json_field);

-- A writer's last commit, by which it finds out about one whose answer was lost.
-- postgres: CREATE TABLE receipts (writer TEXT PRIMARY KEY, number BIGINT NOT NULL, written_at TEXT NOT NULL);

-- path is a folder, or the name that --workspace-id gave it.
CREATE TABLE workspaces (
    id   INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE
);

-- Each distinct agent definition that a task ran under, placeholders unexpanded.
CREATE TABLE definitions (
    digest TEXT PRIMARY KEY,
    body   TEXT NOT NULL
);

CREATE TABLE sessions (
    id           TEXT PRIMARY KEY,
    workspace_id INTEGER NOT NULL REFERENCES workspaces (id),
    agent        TEXT NOT NULL,
    created_at   TEXT NOT NULL,
    -- The session that delegated to this one, and how many such lie above it.
    parent_id    TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    depth        INTEGER NOT NULL,
    -- A fork's history starts with the tasks of fork_of whose seq is below fork_before.
    fork_of      TEXT REFERENCES sessions (id),
    fork_before  INTEGER,

    CONSTRAINT session_fork CHECK ((fork_of IS NULL) = (fork_before IS NULL))
);
CREATE INDEX sessions_by_parent ON sessions (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX sessions_by_source ON sessions (fork_of) WHERE fork_of IS NOT NULL;

CREATE TABLE tasks (
    seq                 INTEGER PRIMARY KEY,
    id                  TEXT NOT NULL UNIQUE,
    session_id          TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    workspace_id        INTEGER NOT NULL REFERENCES workspaces (id),
    -- The task that delegated this one, and the top of that tree (or itself).
    parent_id           TEXT,
    root_id             TEXT NOT NULL,
    -- input_required is not stored: it is read from the dispatches.
    status              TEXT NOT NULL,
    activity            TEXT NOT NULL DEFAULT '',
    -- A completed task has the seq of its answer in messages, an error, or an
    -- error and the last text so far. output is a typed answer, as JSON.
    answer_seq          INTEGER,
    output              TEXT,
    error_kind          TEXT,
    error_message       TEXT,

    -- Only the owner, at this epoch, may record progress.
    owner               TEXT,
    epoch               INTEGER NOT NULL DEFAULT 1,
    running             BOOLEAN NOT NULL,
    -- A parked task waits, with no owner, for its children or for a person.
    parked              BOOLEAN NOT NULL DEFAULT FALSE,
    -- The cap that binds the descendants of a parked task, or 0.
    token_budget        INTEGER NOT NULL DEFAULT 0,
    running_ms          INTEGER NOT NULL DEFAULT 0,
    -- Owners that died while it ran, since it last made progress.
    crashes             INTEGER NOT NULL DEFAULT 0,
    foreground          BOOLEAN NOT NULL,
    exclusive           BOOLEAN NOT NULL,
    -- JSON: what a process must share to carry it on. Variables are salted digests.
    variables           TEXT NOT NULL,
    cancel_requested_at TEXT,

    idempotency_key     TEXT,
    request_digest      TEXT,
    definition_digest   TEXT NOT NULL,
    os_user             TEXT NOT NULL,
    client              TEXT NOT NULL,
    labels              TEXT NOT NULL,
    traceparent         TEXT,
    created_at          TEXT NOT NULL,
    updated_at          TEXT NOT NULL,
    finished_at         TEXT,

    CONSTRAINT task_status CHECK (status = 'working' OR status = 'completed' OR status = 'cancelled'),
    CONSTRAINT task_finished_when_settled CHECK ((finished_at IS NULL) = (status = 'working')),
    CONSTRAINT task_unowned_when_settled CHECK (finished_at IS NULL OR owner IS NULL),
    CONSTRAINT task_owned_when_running CHECK (NOT running OR owner IS NOT NULL),
    CONSTRAINT task_unowned_when_parked CHECK (NOT parked OR (owner IS NULL AND finished_at IS NULL)),
    CONSTRAINT task_answer_or_error CHECK (
        CASE WHEN status = 'completed' THEN answer_seq IS NOT NULL OR error_kind IS NOT NULL
        ELSE answer_seq IS NULL AND error_kind IS NULL END)
);
CREATE INDEX tasks_by_session ON tasks (session_id, seq);
CREATE INDEX tasks_by_workspace ON tasks (workspace_id, seq);
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_unsettled ON tasks (workspace_id, owner, seq) WHERE finished_at IS NULL;
CREATE INDEX tasks_to_cancel ON tasks (owner) WHERE finished_at IS NULL AND cancel_requested_at IS NOT NULL;
CREATE UNIQUE INDEX tasks_one_turn_at_a_time ON tasks (session_id) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX tasks_by_key ON tasks (workspace_id, idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE messages (
    task_id    TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    seq        INTEGER NOT NULL,
    role       TEXT NOT NULL,
    -- The step that wrote a reply or a summary.
    step       INTEGER,
    -- How many entries of the session's history a summary stands for.
    covers     INTEGER,
    -- raw is the provider's own form of a reply. It is replayed only while the
    -- model, the prompt and the tools still give the same replay_key.
    replay_key TEXT,
    text       TEXT NOT NULL,
    raw        TEXT,

    PRIMARY KEY (task_id, seq),
    CONSTRAINT message_role CHECK (role = 'user' OR role = 'assistant' OR role = 'summary')
);

CREATE TABLE steps (
    task_id           TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    step              INTEGER NOT NULL,
    provider          TEXT NOT NULL,
    model             TEXT NOT NULL,
    definition_digest TEXT NOT NULL,
    input_tokens      INTEGER NOT NULL,
    cached_tokens     INTEGER NOT NULL,
    output_tokens     INTEGER NOT NULL,
    started_at        TEXT NOT NULL,
    duration_ms       INTEGER NOT NULL,

    PRIMARY KEY (task_id, step)
);

-- What the model asked for, and what the agent's files allowed at that moment.
CREATE TABLE tool_calls (
    id            TEXT PRIMARY KEY,
    task_id       TEXT NOT NULL,
    message_seq   INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    -- The call's id and the tool's name as the model wrote them.
    call_id       TEXT NOT NULL,
    name          TEXT NOT NULL,
    server        TEXT NOT NULL,
    tool          TEXT NOT NULL,
    server_digest TEXT NOT NULL,
    granted       BOOLEAN NOT NULL,
    retry_safe    BOOLEAN NOT NULL,
    ask           BOOLEAN NOT NULL,
    planned_at    TEXT NOT NULL,
    arguments     TEXT NOT NULL,

    -- postgres: rowid BIGINT GENERATED BY DEFAULT AS IDENTITY UNIQUE,
    UNIQUE (task_id, message_seq, position),
    FOREIGN KEY (task_id, message_seq) REFERENCES messages (task_id, seq) ON DELETE CASCADE
);

CREATE TABLE tool_dispatches (
    dispatch_id     TEXT NOT NULL REFERENCES tool_calls (id) ON DELETE CASCADE,
    attempt         INTEGER NOT NULL,
    state           TEXT NOT NULL,
    -- Ambiguous, not safe to repeat and not yet resolved: the session is stopped.
    blocking        BOOLEAN NOT NULL DEFAULT FALSE,
    -- The task that a waiting dispatch waits for: a child server's, or a delegated one.
    handle          TEXT,
    dispatched_at   TEXT,
    finished_at     TEXT,
    duration_ms     INTEGER,
    approval        TEXT,
    decided_by      TEXT,
    decided_via     TEXT,
    decided_at      TEXT,
    resolution      TEXT,
    resolved_by     TEXT,
    resolved_at     TEXT,
    resolved_result TEXT,
    result          TEXT,
    -- JSON: the result's pictures.
    images          TEXT,

    -- postgres: rowid BIGINT GENERATED BY DEFAULT AS IDENTITY UNIQUE,
    PRIMARY KEY (dispatch_id, attempt),
    CONSTRAINT dispatch_state CHECK (
        state = 'planned' OR state = 'awaiting_approval' OR state = 'dispatched' OR state = 'waiting'
        OR state = 'succeeded' OR state = 'failed' OR state = 'not_sent' OR state = 'ambiguous'),
    CONSTRAINT dispatch_result_when_final CHECK (
        (result IS NOT NULL AND finished_at IS NOT NULL)
        = (state = 'succeeded' OR state = 'failed' OR state = 'not_sent' OR state = 'ambiguous')),
    CONSTRAINT dispatch_dated_when_sent CHECK (
        dispatched_at IS NOT NULL OR state = 'planned' OR state = 'awaiting_approval' OR state = 'not_sent'),
    CONSTRAINT dispatch_approval CHECK (approval IS NULL OR approval = 'approved' OR (approval = 'denied' AND state = 'not_sent')),
    CONSTRAINT dispatch_resolution CHECK (
        resolution IS NULL OR (state = 'ambiguous' AND resolution IN ('executed', 'not_executed'))),
    CONSTRAINT dispatch_blocks_until_resolved CHECK (NOT blocking OR (state = 'ambiguous' AND resolution IS NULL))
);
CREATE INDEX tool_dispatches_blocking ON tool_dispatches (dispatch_id) WHERE blocking;
CREATE INDEX tool_dispatches_awaiting ON tool_dispatches (dispatch_id) WHERE state = 'awaiting_approval';

-- What happened to a task besides its steps and dispatches.
CREATE TABLE task_events (
    seq     INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    at      TEXT NOT NULL,
    event   TEXT NOT NULL,
    detail  TEXT NOT NULL
);
CREATE INDEX task_events_by_task ON task_events (task_id);

-- One row for each time that somebody pruned the journal.
CREATE TABLE prunes (
    id         INTEGER PRIMARY KEY,
    ran_at     TEXT NOT NULL,
    os_user    TEXT NOT NULL,
    -- NULL stands for every workspace.
    workspace  TEXT,
    cutoff     TEXT NOT NULL,
    sessions   INTEGER NOT NULL DEFAULT 0,
    tasks      INTEGER NOT NULL DEFAULT 0,
    dispatches INTEGER NOT NULL DEFAULT 0
);

CREATE VIEW task_audit AS
SELECT t.id AS task_id, s.id AS agent_id, s.agent, w.path AS workspace,
       CASE WHEN t.parked AND t.cancel_requested_at IS NULL AND EXISTS (
           SELECT 1 FROM tool_dispatches d CROSS JOIN tool_calls c CROSS JOIN tasks asker
           WHERE d.state = 'awaiting_approval' AND c.id = d.dispatch_id AND asker.id = c.task_id
               AND t.id IN (asker.id, asker.root_id))
       THEN 'input_required' ELSE t.status END AS status,
       t.error_kind, t.error_message, input.text AS input, answer.text AS result, t.output,
       t.created_at, t.finished_at, t.os_user, t.client, t.labels, t.definition_digest,
       t.parent_id AS parent_task_id, s.fork_of AS forked_from
FROM tasks t
JOIN sessions s ON s.id = t.session_id
JOIN workspaces w ON w.id = t.workspace_id
JOIN messages input ON input.task_id = t.id AND input.seq = 0
LEFT JOIN messages answer ON answer.task_id = t.id AND answer.seq = t.answer_seq;

CREATE VIEW model_audit AS
SELECT t.id AS task_id, s.id AS agent_id, s.agent, w.path AS workspace,
       p.step, p.provider, p.model, p.input_tokens, p.cached_tokens, p.output_tokens,
       p.started_at, p.duration_ms, p.definition_digest
FROM steps p
JOIN tasks t ON t.id = p.task_id
JOIN sessions s ON s.id = t.session_id
JOIN workspaces w ON w.id = t.workspace_id;

-- Arguments that the model garbled appear as a JSON string, so that JSON
-- functions never fail on the column.
CREATE VIEW tool_audit AS
SELECT c.id AS dispatch_id, t.id AS task_id, s.id AS agent_id, s.agent, w.path AS workspace,
       m.step, c.position, c.server, c.tool,
       CASE WHEN json_valid(c.arguments) THEN c.arguments ELSE json_quote(c.arguments) END AS arguments,
       d.state, d.attempt, d.result, c.planned_at, d.dispatched_at, d.finished_at, d.duration_ms,
       d.approval, d.decided_by, d.decided_via, d.decided_at,
       c.retry_safe, d.blocking, d.resolution, d.resolved_result, d.resolved_by, d.resolved_at
FROM tool_dispatches d
JOIN tool_calls c ON c.id = d.dispatch_id
JOIN messages m ON m.task_id = c.task_id AND m.seq = c.message_seq
JOIN tasks t ON t.id = c.task_id
JOIN sessions s ON s.id = t.session_id
JOIN workspaces w ON w.id = t.workspace_id;
