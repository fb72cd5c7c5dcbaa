package store

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Progress is what an owner has learned or decided since its last commit.
type Progress struct {
	Activity    string
	RunningTime time.Duration
	// Definition, if set, is what the task runs under from now on.
	Definition *Definition
	Messages   []Message
	Steps      []Step
	Calls      []Call
	// Dispatches are new attempts, or later states of known ones, in order.
	Dispatches []Dispatch
	Events     []Event
	// Settlement, if set, ends the task.
	Settlement *Settlement
	// Release gives the task up for another process to carry on.
	Release bool
}

// Settlement is how a task ends. A Completed task has an answer or an error.
type Settlement struct {
	Status Status
	// AnswerSeq is the Seq of the message that holds the answer.
	AnswerSeq               int
	ErrorKind, ErrorMessage string
}

// Commit records progress for the owner of task, at its epoch, or refuses with
// [ErrFenced]. Once anybody has asked to cancel the task, progress that would
// let a call leave or complete the task is refused with [ErrCancelRequested].
func (s *Store) Commit(task Task, p Progress, now time.Time) error {
	sends := slices.ContainsFunc(p.Dispatches, func(d Dispatch) bool { return d.State == Dispatched })
	completes := p.Settlement != nil && p.Settlement.Status == Completed
	return s.write(func(w *writer) error {
		cancelled, err := w.fence(task)
		if err != nil {
			return err
		}
		if cancelled && (sends || completes) {
			return ErrCancelRequested
		}
		if err := w.putRows(task.ID, p); err != nil {
			return err
		}
		return w.advance(task.ID, p, now)
	})
}

// fence checks that task's epoch is still the current one.
func (w *writer) fence(task Task) (cancelRequested bool, err error) {
	err = w.get(`SELECT cancel_requested_at IS NOT NULL FROM tasks WHERE id = ? AND owner = ? AND epoch = ?`,
		[]any{task.ID, task.Owner, task.Epoch}, &cancelRequested)
	if errors.Is(err, ErrNotFound) {
		err = ErrFenced
	}
	return cancelRequested, err
}

// advance updates the task's own row.
func (w *writer) advance(id string, p Progress, now time.Time) error {
	var digest string
	if p.Definition != nil {
		digest = p.Definition.Digest
		if err := w.putDefinition(*p.Definition); err != nil {
			return err
		}
	}
	progressed := len(p.Messages) > 0 || slices.ContainsFunc(p.Dispatches, func(d Dispatch) bool {
		return d.State == Succeeded || d.State == Failed
	})
	_, err := w.exec(`
		UPDATE tasks SET activity = ?, running_ms = ?, updated_at = ?,
			definition_digest = COALESCE(?, definition_digest), crashes = CASE WHEN ? THEN 0 ELSE crashes END
		WHERE id = ?`,
		p.Activity, p.RunningTime.Milliseconds(), stamp(now), orNull(digest), progressed, id)
	switch end := p.Settlement; {
	case err != nil:
	case end != nil:
		_, err = w.exec(`
			UPDATE tasks SET status = ?, answer_seq = ?, error_kind = ?, error_message = ?, finished_at = ?,
				owner = NULL, running = FALSE, activity = ''
			WHERE id = ?`,
			end.Status, orNull(end.AnswerSeq), orNull(end.ErrorKind), orNull(end.ErrorMessage), stamp(now), id)
	case p.Release:
		_, err = w.exec(`UPDATE tasks SET owner = NULL, running = FALSE, activity = '' WHERE id = ?`, id)
	}
	return err
}

func (w *writer) putRows(taskID string, p Progress) error {
	if err := putAll(taskID, p.Steps, w.putStep); err != nil {
		return err
	}
	if err := putAll(taskID, p.Messages, w.putMessage); err != nil {
		return err
	}
	if err := putAll(taskID, p.Calls, w.putCall); err != nil {
		return err
	}
	if err := putAll(taskID, p.Dispatches, w.putDispatch); err != nil {
		return err
	}
	return putAll(taskID, p.Events, w.putEvent)
}

func putAll[T any](taskID string, rows []T, put func(taskID string, row T) error) error {
	for _, row := range rows {
		if err := put(taskID, row); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) putStep(taskID string, s Step) error {
	_, err := w.exec(`
		INSERT INTO steps (task_id, step, provider, model, definition_digest,
			input_tokens, cached_tokens, output_tokens, started_at, duration_ms)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		taskID, s.Number, s.Provider, s.Model, s.DefinitionDigest,
		s.Usage.Input, s.Usage.Cached, s.Usage.Output, stamp(s.StartedAt), s.Duration.Milliseconds())
	return err
}

func (w *writer) putMessage(taskID string, m Message) error {
	role := "user"
	if m.Step > 0 {
		role = "assistant"
	}
	_, err := w.exec(`INSERT INTO messages (task_id, seq, role, step, replay_key, text, raw) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		taskID, m.Seq, role, orNull(m.Step), orNull(m.ReplayKey), m.Text, orNull(m.Raw))
	return err
}

func (w *writer) putCall(taskID string, c Call) error {
	_, err := w.exec(`
		INSERT INTO tool_calls (id, task_id, message_seq, position, call_id, name, server, tool,
			server_digest, granted, retry_safe, planned_at, arguments)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.DispatchID, taskID, c.MessageSeq, c.Position, c.CallID, c.Name, c.Server, c.Tool,
		c.ServerDigest, c.Granted, c.RetrySafe, stamp(c.PlannedAt), c.Arguments)
	return err
}

// putDispatch only ever moves an attempt forward: it is dispatched once, and a
// final state stays. Anything else is a bug in the caller and fails the commit.
func (w *writer) putDispatch(taskID string, d Dispatch) error {
	duration := sql.NullInt64{
		Int64: max(0, d.FinishedAt.Sub(d.DispatchedAt).Milliseconds()),
		Valid: d.State.Final() && !d.DispatchedAt.IsZero(),
	}
	changed, err := w.exec(`
		INSERT INTO tool_dispatches (dispatch_id, attempt, state, blocking, handle,
			dispatched_at, finished_at, duration_ms, result, images)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (dispatch_id, attempt) DO UPDATE SET
			state = excluded.state, blocking = excluded.blocking, handle = excluded.handle,
			dispatched_at = excluded.dispatched_at, finished_at = excluded.finished_at,
			duration_ms = excluded.duration_ms, result = excluded.result, images = excluded.images
		WHERE tool_dispatches.state = 'planned'
			OR (tool_dispatches.state IN ('dispatched', 'waiting') AND excluded.state NOT IN ('planned', 'dispatched'))`,
		d.ID, d.Attempt, d.State, d.Blocking, orNull(d.Handle), stamp(d.DispatchedAt), stamp(d.FinishedAt), duration,
		sql.NullString{String: d.Result, Valid: d.State.Final()}, orNull(d.Images))
	if err == nil && changed == 0 {
		return fmt.Errorf("task %s: attempt %d of %s cannot become %s", taskID, d.Attempt, d.ID, d.State)
	}
	return err
}

func (w *writer) putEvent(taskID string, e Event) error {
	_, err := w.exec(`INSERT INTO task_events (task_id, at, event, detail) VALUES (?, ?, ?, ?)`,
		taskID, stamp(e.At), e.Name, e.Detail)
	return err
}
