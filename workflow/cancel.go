package workflow

import (
	"context"
	"time"

	"errand/store"
)

// Cancel cancels a task and returns it once it has settled; one that already
// had is left as it is. The owner gets five seconds to settle the task. After
// that, or if there is none, this process fences the owner and does so itself.
// by names who asked, for the journal.
func (e *Engine) Cancel(ctx context.Context, id, by string) (store.Task, error) {
	task, err := e.read(ctx, id)
	if err != nil || task.Settled() {
		return task, err
	}
	requested := time.Now()
	if err := e.journal.RequestCancel(id, store.Event{At: requested, Name: eventCancelRequested, Detail: "by " + by}); err != nil {
		return task, err
	}
	return e.follow(ctx, id, func() (store.Task, error) {
		task, err := e.read(ctx, id)
		switch {
		case err != nil || task.Settled():
		case task.Owner == e.owner.ID:
			e.interrupt(id)
		case !e.journal.Alive(task.Owner) || time.Since(requested) >= cancelWait:
			err = e.take(e.judge(task))
		}
		return task, err
	})
}

// noticeCancels passes other processes' cancels on to this one's turns.
func (e *Engine) noticeCancels() error {
	if !e.busy() {
		return nil
	}
	ids, err := e.journal.CancelRequests(e.life, e.owner.ID)
	for _, id := range ids {
		e.interrupt(id)
	}
	return err
}
