package store

import (
	"errors"
)

// Submission is a new task.
type Submission struct {
	// Task gives the ids, Agent, Workspace, Owner, Running, Activity,
	// Foreground, Exclusive, Variables, RequestDigest and CreatedAt.
	Task  Task
	Input string
	// After is the session's latest task, which has settled. It is empty for a
	// new session.
	After          string
	Definition     Definition
	IdempotencyKey string
	OSUser, Client string
	Labels         map[string]string
}

// Accept records a task and returns it as it now stands. It refuses with
// [ErrDuplicate] if the workspace has seen the idempotency key, and with
// [ErrSessionMoved] if another task got in after sub.After.
func (s *Store) Accept(sub Submission) (Task, error) {
	task := sub.Task
	task.Status, task.Epoch, task.UpdatedAt = Working, 1, task.CreatedAt
	now := stamp(task.CreatedAt)

	err := s.write(func(w *writer) error {
		if err := w.admit(sub); err != nil {
			return err
		}
		workspace, err := w.workspaceID(task.Workspace)
		if err != nil {
			return err
		}
		if sub.After == "" {
			_, err := w.exec(`INSERT INTO sessions (id, workspace_id, agent, created_at) VALUES (?, ?, ?, ?)`,
				task.SessionID, workspace, task.Agent, now)
			if err != nil {
				return err
			}
		}
		if err := w.putDefinition(sub.Definition); err != nil {
			return err
		}
		err = w.get(`
			INSERT INTO tasks (id, session_id, workspace_id, status, activity, owner, running, foreground, exclusive,
				variables, idempotency_key, request_digest, definition_digest, os_user, client, labels, created_at, updated_at)
			VALUES (?, ?, ?, 'working', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
			RETURNING seq`,
			[]any{
				task.ID, task.SessionID, workspace, task.Activity, task.Owner, task.Running, task.Foreground, task.Exclusive,
				jsonObject(task.Variables), orNull(sub.IdempotencyKey), orNull(task.RequestDigest), sub.Definition.Digest,
				sub.OSUser, sub.Client, jsonObject(sub.Labels), now, now,
			}, &task.Seq)
		if err != nil {
			return err
		}
		return w.putMessage(task.ID, Message{Text: sub.Input})
	})
	return task, err
}

// admit holds Accept's guards.
func (w *writer) admit(sub Submission) error {
	if sub.IdempotencyKey != "" {
		var used bool
		err := w.get(`SELECT EXISTS (SELECT 1 FROM tasks WHERE workspace_id = `+workspaceByPath+` AND idempotency_key = ?)`,
			[]any{sub.Task.Workspace, sub.IdempotencyKey}, &used)
		if err != nil {
			return err
		}
		if used {
			return ErrDuplicate
		}
	}
	if sub.After == "" {
		return nil
	}
	var latest string
	err := w.get(`SELECT id FROM tasks WHERE session_id = ? ORDER BY seq DESC LIMIT 1`, []any{sub.Task.SessionID}, &latest)
	if err == nil && latest != sub.After {
		return ErrSessionMoved
	}
	return err
}

const workspaceByPath = `(SELECT id FROM workspaces WHERE path = ?)`

func (w *writer) workspaceID(path string) (id int64, err error) {
	err = w.get(`SELECT id FROM workspaces WHERE path = ?`, []any{path}, &id)
	if errors.Is(err, ErrNotFound) {
		err = w.get(`INSERT INTO workspaces (path) VALUES (?) RETURNING id`, []any{path}, &id)
	}
	return id, err
}

func (w *writer) putDefinition(d Definition) error {
	_, err := w.exec(`INSERT INTO definitions (digest, body) VALUES (?, ?) ON CONFLICT DO NOTHING`, d.Digest, d.Body)
	return err
}
