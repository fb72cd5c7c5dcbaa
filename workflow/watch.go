package workflow

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"errand/store"
)

// Watch follows a task, whichever process runs it. It calls changed with the
// task as it first finds it and whenever its status changes, and returns it once
// it has settled or changed returns false. Like [Engine.Task], it takes over a
// task that has lost its owner.
func (e *Engine) Watch(ctx context.Context, id string, changed func(store.Task) (more bool)) (store.Task, error) {
	var last []string
	return e.follow(ctx, id, func() (store.Task, bool, error) {
		task, err := e.Task(ctx, id)
		state := []string{StatusMessage(task)}
		for _, call := range task.Awaiting {
			state = append(state, call.DispatchID)
		}
		if err != nil || slices.Equal(state, last) {
			return task, true, err
		}
		last = state
		return task, changed(task), nil
	})
}

// follow calls look until the task has settled or it wants no more: after each
// of this process's commits to the task's tree, and at intervals for those of others.
func (e *Engine) follow(ctx context.Context, id string, look func() (_ store.Task, more bool, _ error)) (store.Task, error) {
	committed, unsubscribe := e.watchers.subscribe(id)
	defer unsubscribe()
	ticker := time.NewTicker(e.pollInterval() / 2)
	defer ticker.Stop()
	for {
		task, more, err := look()
		// A database that is restarting only delays the news.
		if !errors.Is(err, store.ErrUnavailable) && (err != nil || task.Settled() || !more) {
			return task, err
		}
		select {
		case <-committed:
		case <-ticker.C:
		case <-ctx.Done():
			return task, ctx.Err()
		case <-e.life.Done():
			return task, context.Cause(e.life)
		}
	}
}

// watchers wakes the goroutines that follow a task. Its zero value is ready.
type watchers struct {
	mu     sync.Mutex
	byTask map[string][]chan struct{}
}

func (w *watchers) subscribe(id string) (wake <-chan struct{}, unsubscribe func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTask == nil {
		w.byTask = map[string][]chan struct{}{}
	}
	mine := make(chan struct{}, 1)
	w.byTask[id] = append(w.byTask[id], mine)
	return mine, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byTask[id] = slices.DeleteFunc(w.byTask[id], func(c chan struct{}) bool { return c == mine })
		if len(w.byTask[id]) == 0 {
			delete(w.byTask, id)
		}
	}
}

func (w *watchers) notify(ids ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		for _, wake := range w.byTask[id] {
			signal(wake)
		}
	}
}

// signal wakes the reader of a channel with a buffer of one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
