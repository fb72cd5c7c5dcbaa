package workflow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"errand/store"
)

// job is a task that this process owns, queued or running.
type job struct {
	task store.Task
	// definition is the one that the journal has for the task, if that is known.
	definition store.Definition
	// halt and foreign are the verdict on an adopted task; see [turn].
	halt    *store.Settlement
	foreign bool

	// cancel is nil while the job is queued.
	cancel context.CancelCauseFunc
}

// scheduler mirrors the journal's rows for this owner, to hand out capacity.
type scheduler struct {
	capacity int
	wake     chan struct{}
	// work counts the turns' goroutines, and the writes that will make a job.
	work sync.WaitGroup

	mu    sync.Mutex // guards the rest
	jobs  map[string]*job
	queue []*job // oldest first
	// slots is the capacity in use, and entering the jobs being written.
	slots, entering int
	// An exclusive turn is running in this process, or was last seen in another.
	exclusiveHere, exclusiveElsewhere bool
}

// enter makes a job of the task that write commits. write is told whether a
// slot is held for it, which it may ask for unless the task has to queue.
func (e *Engine) enter(wantSlot bool, write func(slot bool) (*job, error)) error {
	e.mu.Lock()
	if e.stopping() {
		e.mu.Unlock()
		return context.Cause(e.life)
	}
	slot := wantSlot && len(e.queue) == 0 && e.slots < e.capacity
	if slot {
		e.slots++
	}
	e.entering++
	e.work.Add(1)
	defer e.work.Done()
	e.mu.Unlock()

	j, err := write(slot)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.entering--
	switch {
	case err == nil:
		e.jobs[j.task.ID] = j
		if slot || j.halt != nil || j.task.CancelRequested {
			e.launch(j, slot) // a task that can only settle needs no slot
		} else {
			e.enqueue(j)
		}
	case slot:
		e.slots--
	}
	e.fill()
	return err
}

// backlog counts the jobs that wait, or are about to.
func (e *Engine) backlog() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.queue) + e.entering
}

// enqueue needs e.mu.
func (e *Engine) enqueue(j *job) {
	j.cancel = nil
	at, _ := slices.BinarySearchFunc(e.queue, j, func(a, b *job) int { return cmp.Compare(a.task.Seq, b.task.Seq) })
	e.queue = slices.Insert(e.queue, at, j)
}

// fill starts the oldest jobs that there is room for. It needs e.mu.
func (e *Engine) fill() {
	for i := 0; i < len(e.queue) && e.slots < e.capacity && !e.stopping(); {
		j := e.queue[i]
		if j.task.Exclusive && (e.exclusiveHere || e.exclusiveElsewhere) {
			i++
			continue
		}
		e.queue = slices.Delete(e.queue, i, i+1)
		e.slots++
		e.exclusiveHere = e.exclusiveHere || j.task.Exclusive
		e.launch(j, true)
	}
}

// launch needs e.mu.
func (e *Engine) launch(j *job, slot bool) {
	ctx, cancel := context.WithCancelCause(e.life)
	j.cancel = cancel
	e.work.Go(func() {
		defer cancel(nil)
		err := e.run(ctx, j, slot)
		requeue := errors.Is(err, store.ErrExclusive)
		if !requeue {
			e.failOn(err)
		}

		e.mu.Lock()
		defer e.mu.Unlock()
		if slot {
			e.slots--
			e.exclusiveHere = e.exclusiveHere && !j.task.Exclusive
		}
		switch {
		case e.jobs[j.task.ID] != j: // it was fenced, and has been adopted again
		case requeue:
			e.exclusiveElsewhere = true
			e.enqueue(j)
		default:
			delete(e.jobs, j.task.ID)
		}
		e.fill()
	})
}

func (e *Engine) run(ctx context.Context, j *job, slot bool) error {
	if slot && !j.task.Running {
		err := e.persist(func(context.Context) error { return e.journal.Start(j.task, activityStarting, time.Now()) })
		if err != nil {
			return err
		}
		e.watchers.notify(j.task.ID)
	}
	err := e.protect(func() error { return e.drive(ctx, j) })
	if bug, ok := errors.AsType[panicked](err); ok {
		// As after a crash: start again from the rows, this time only to settle.
		j.halt, j.foreign = failure(RunInterrupted, "%v. Please report it; send a message to continue", bug), true
		return e.drive(ctx, j)
	}
	return err
}

// interrupt tells one of this process's jobs that its task is being cancelled.
func (e *Engine) interrupt(taskID string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	j, ok := e.jobs[taskID]
	if !ok || e.stopping() {
		return
	}
	if j.cancel == nil {
		e.queue = slices.DeleteFunc(e.queue, func(queued *job) bool { return queued == j })
		e.launch(j, false)
	}
	j.cancel(errCancelled)
}

// retryExclusive lets the oldest exclusive job ask the journal again.
func (e *Engine) retryExclusive() error {
	e.mu.Lock()
	waiting := e.exclusiveElsewhere
	e.exclusiveElsewhere = false
	e.fill()
	e.mu.Unlock()
	if !waiting {
		return nil
	}
	return e.journal.Reap(e.life, e.workspace) // the turn in the way may have lost its owner
}

// Drain stops adopting, and waits until the engine's own tasks have settled or
// ctx ends.
func (e *Engine) Drain(ctx context.Context) {
	e.adopting.Store(false)
	for e.busy() && !e.stopping() && ctx.Err() == nil {
		sleep(ctx, pollInterval/4)
	}
}

func (e *Engine) busy() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.jobs)+e.entering > 0
}

// releaseAll waits for the running turns to release themselves, and releases
// the queued ones. The engine is stopping.
func (e *Engine) releaseAll() {
	e.releaseQueued()
	e.work.Wait()
	e.releaseQueued() // those that were still being written
}

func (e *Engine) releaseQueued() {
	e.mu.Lock()
	queue := e.queue
	e.queue = nil
	e.mu.Unlock()

	var releases sync.WaitGroup
	for _, j := range queue {
		releases.Go(func() {
			// If this fails, the task is taken over as after a crash.
			_ = e.journal.Commit(j.task, store.Progress{RunningTime: j.task.RunningTime, Release: true}, time.Now())
		})
	}
	releases.Wait()
}
