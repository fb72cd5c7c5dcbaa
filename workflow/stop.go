package workflow

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"errand/store"
)

var errStopping = errors.New("errand is stopping; ask again once it has been restarted")

// Close stops in order: no new step starts, a call in flight gets ten seconds
// to answer, and every unsettled task is released for the next process.
func (e *Engine) Close() {
	e.stop(errStopping)
	e.supervisor.Wait()
}

// OnFailure calls f if the engine stops by itself, over a fault that will not pass.
func (e *Engine) OnFailure(f func(error)) {
	context.AfterFunc(e.life, func() {
		if cause := context.Cause(e.life); !errors.Is(cause, errStopping) {
			f(cause)
		}
	})
}

func (e *Engine) stopping() bool { return e.life.Err() != nil }

// Drain stops adopting, and waits until the engine's own tasks have settled or
// ctx ends.
func (e *Engine) Drain(ctx context.Context) {
	e.adopting.Store(false)
	for e.busy() && !e.stopping() && ctx.Err() == nil {
		sleep(ctx, pollInterval/4)
	}
}

// releaseAll waits for the running turns to release themselves, and releases
// the queued ones. The engine is stopping.
func (e *Engine) releaseAll() {
	e.releaseQueued()
	e.work.Wait()
	e.releaseQueued() // those that were still being written
}

func (e *Engine) releaseQueued() {
	var releases sync.WaitGroup
	defer releases.Wait()
	s := e.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = slices.DeleteFunc(s.queue, func(j *job) bool {
		if j.engine == e {
			// If this fails, the task is taken over as after a crash.
			releases.Go(func() {
				_ = e.journal.Commit(j.task, store.Progress{RunningTime: j.task.RunningTime, Release: true}, time.Now())
			})
		}
		return j.engine == e
	})
}
