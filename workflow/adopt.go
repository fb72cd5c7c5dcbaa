package workflow

import (
	"errors"
	"maps"
	"slices"
	"time"

	"errand/store"
)

// Adopt makes an [AdoptAll] engine begin to carry on the workspace's ownerless
// tasks: those found now, and those that lose their owners later.
func (e *Engine) Adopt() {
	if e.adoption == AdoptAll && !e.adopting.Swap(true) {
		signal(e.wake)
	}
}

// tend makes the engine adopt the tasks of one tree until its root settles.
func (e *Engine) tend(rootID string) {
	e.scheduler.mu.Lock()
	defer e.scheduler.mu.Unlock()
	if e.adoption != AdoptNone && !e.tended[rootID] {
		e.tended[rootID] = true
		signal(e.wake)
	}
}

// stillTended forgets the trees that have settled, and returns the others.
func (e *Engine) stillTended() (map[string]bool, error) {
	e.scheduler.mu.Lock()
	tended := maps.Clone(e.tended)
	e.scheduler.mu.Unlock()
	if len(tended) == 0 {
		return nil, nil
	}
	unsettled, err := e.journal.UnsettledRoots(e.life, e.workspace)
	if err != nil {
		return nil, err
	}
	slices.Sort(unsettled)

	e.scheduler.mu.Lock()
	defer e.scheduler.mu.Unlock()
	for id := range tended {
		if _, found := slices.BinarySearch(unsettled, id); !found {
			delete(e.tended, id)
			delete(tended, id)
		}
	}
	return tended, nil
}

// adoptOwnerless is one round of adoption. unfit remembers the tasks that this
// process has no environment for, which cannot change while it lives.
func (e *Engine) adoptOwnerless(unfit map[string]bool) error {
	tended, err := e.stillTended()
	adopting := e.adopting.Load()
	if err != nil || !adopting && len(tended) == 0 {
		return err
	}
	if err := e.journal.Reap(e.life, e.workspace, time.Now()); err != nil {
		return err
	}
	tasks, err := e.journal.Ownerless(e.life, e.workspace)
	if len(tasks) == 0 {
		clear(unfit)
	}
	for _, task := range tasks {
		asked := tended[task.RootID]
		mustEnd := task.CancelRequested || asked && time.Since(task.UpdatedAt).Abs() >= takeoverTime
		if !asked && (!adopting || task.Foreground) || unfit[task.ID] && !mustEnd {
			continue
		}
		j := e.judge(task)
		if j.foreign && !mustEnd {
			unfit[task.ID] = true
			continue
		}
		if err := e.take(j); err != nil {
			return err
		}
	}
	return err
}

// judge says on what terms this process may take a task over.
func (e *Engine) judge(task store.Task) *job {
	j := &job{task: task}
	const remedy = "Send a message to continue"
	stale := time.Since(task.UpdatedAt) > e.resumeWindow
	switch problem := e.unlike(task); {
	case problem != "":
		j.foreign = true
		j.halt = failure(RunInterrupted, "the turn lost its process, and this one cannot carry it on: %s. %s, from a process with the right environment", problem, remedy)
	case stale:
		j.halt = failure(RunInterrupted, "the turn lost its process and had not moved since %s, which is longer ago than the --resume-window of %s. %s",
			task.UpdatedAt.UTC().Format(time.RFC3339), e.resumeWindow, remedy)
	case task.Crashes >= maxCrashes:
		j.halt = failure(RunInterrupted, "errand crashed or was killed %d times in a row under this turn, which made no progress. %s", task.Crashes, remedy)
	default:
		return j
	}
	j.halt.Stale = stale
	return j
}

// take claims a job's task and schedules it. Losing the race for it is no error.
func (e *Engine) take(j *job) error {
	err := e.enter(false, func(bool) (_ *job, err error) {
		j.task, err = e.journal.Claim(j.task, e.owner.ID)
		return j, err
	})
	if errors.Is(err, store.ErrFenced) {
		return nil
	}
	return err
}
