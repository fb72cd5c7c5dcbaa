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
	return e.follow(ctx, topic{id, true}, func() (store.Task, bool, error) {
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

// Wait is [Engine.Watch] for a caller that wants only the end.
func (e *Engine) Wait(ctx context.Context, id string) (store.Task, error) {
	return e.follow(ctx, topic{id, false}, func() (store.Task, bool, error) {
		task, err := e.Task(ctx, id)
		return task, true, err
	})
}

// follow calls look until the task has settled or it wants no more: after this
// process's commits to the task's tree, and at intervals for those of others.
func (e *Engine) follow(ctx context.Context, about topic, look func() (_ store.Task, more bool, _ error)) (store.Task, error) {
	committed, unsubscribe := e.watchers.subscribe(about)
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

// topic is a task's settlement, or all of its progress.
type topic struct {
	taskID   string
	progress bool
}

// watchers wakes the goroutines that follow a task. Its zero value is ready.
type watchers struct {
	mu      sync.Mutex
	byTopic map[topic][]chan struct{}
}

func (w *watchers) subscribe(about topic) (wake <-chan struct{}, unsubscribe func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTopic == nil {
		w.byTopic = map[topic][]chan struct{}{}
	}
	mine := make(chan struct{}, 1)
	w.byTopic[about] = append(w.byTopic[about], mine)
	return mine, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byTopic[about] = slices.DeleteFunc(w.byTopic[about], func(c chan struct{}) bool { return c == mine })
		if len(w.byTopic[about]) == 0 {
			delete(w.byTopic, about)
		}
	}
}

func (w *watchers) notify(ids ...string) {
	w.wake(ids, false)
	w.wake(ids, true)
}

func (w *watchers) notifyProgress(ids ...string) { w.wake(ids, true) }

func (w *watchers) wake(ids []string, progress bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		for _, wake := range w.byTopic[topic{id, progress}] {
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
