package workflow

import (
	"context"
	"errors"

	"errand/store"
)

// The activities that name no tool.
const (
	activityStarting   = "starting child MCP servers"
	activityWaiting    = "waiting for the model"
	activityCollecting = "collecting the final response"
)

// The names of events.
const (
	eventRetried         = "retried"
	eventAdopted         = "adopted"
	eventReleased        = "released"
	eventCancelRequested = "cancel_requested"
)

// StatusMessage says in a few words where a task stands. It never holds a
// call's arguments.
func StatusMessage(task store.Task) string {
	switch {
	case task.ErrorKind != "":
		return "failed: " + task.ErrorKind
	case task.Settled():
		return string(task.Status)
	case task.CancelRequested:
		return "cancelling"
	case task.Owner == "":
		return "queued for a process that can carry it on"
	case !task.Running && task.Exclusive:
		return "queued behind any other exclusive turn"
	case !task.Running:
		return "queued"
	}
	return task.Activity
}

// Task returns one of the workspace's tasks, or [store.ErrNotFound]. Being
// asked for a task that has lost its owner makes the engine take it over: to
// carry it on or, lacking the environment for that, to settle it.
func (e *Engine) Task(ctx context.Context, id string) (store.Task, error) {
	task, err := e.read(ctx, id)
	if err != nil || task.Settled() || e.adoption == AdoptNone || e.stopping() || task.Owner == e.owner.ID || e.journal.Alive(task.Owner) {
		return task, err
	}
	if err = e.takeOver(ctx, id); errors.Is(err, store.ErrUnavailable) {
		return stalled(task, err), nil // the next poll tries again
	}
	if err != nil && !e.stopping() {
		return task, err
	}
	return e.read(ctx, id)
}

func (e *Engine) takeOver(ctx context.Context, id string) error {
	if err := e.journal.Reap(ctx, e.workspace); err != nil {
		return err
	}
	task, err := e.read(ctx, id)
	if err != nil || task.Settled() || task.Owner != "" {
		return err
	}
	return e.take(e.judge(task))
}

// read is Task without the takeover.
func (e *Engine) read(ctx context.Context, id string) (store.Task, error) {
	task, err := e.journal.Task(ctx, id)
	if err == nil && task.Workspace != e.workspace {
		return store.Task{}, store.ErrNotFound
	}
	if outage := e.outage.Load(); outage != nil && task.Owner == e.owner.ID {
		task = stalled(task, *outage)
	}
	return task, err
}

// stalled makes a task's status tell of a fault that the journal cannot record.
func stalled(task store.Task, fault error) store.Task {
	task.Running, task.Activity = true, "waiting to write to the "+fault.Error()
	return task
}

// Sessions lists the latest task of the workspace's most recent sessions.
func (e *Engine) Sessions(ctx context.Context, limit int) ([]store.Summary, error) {
	return e.journal.Recent(ctx, store.Filter{Workspace: e.workspace, LatestOnly: true, Limit: limit})
}
