package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"errand/providers"
	"errand/store"
)

// Options configures an [Engine].
type Options struct {
	Store *store.Store
	// Workspace names the only workspace that the engine serves.
	Workspace string
	Agents    Agents
	Provider  providers.Provider
	LookupEnv func(name string) (string, bool)
	// OSUser goes to the audit with each task.
	OSUser string
	Log    *slog.Logger

	// Scheduler may be shared with other engines; nil means one of [DefaultCapacity].
	Scheduler *Scheduler
	// ResumeWindow is how long after its last commit an ownerless turn may be
	// carried on; 0 means [DefaultResumeWindow].
	ResumeWindow time.Duration
	Adoption     Adoption
}

// Adoption says which ownerless tasks an engine takes over.
type Adoption int

// The kinds of adoption.
const (
	// AdoptAsked takes those that it is asked for by id.
	AdoptAsked Adoption = iota
	// AdoptAll also looks for them, once [Engine.Adopt] has been called.
	AdoptAll
	// AdoptNone takes a task only to cancel it.
	AdoptNone
)

// journal is the part of the store that an engine uses. The crash simulation
// stands between the two.
type journal interface {
	Accept(store.Submission) (store.Task, error)
	Start(task store.Task, activity string, now time.Time) error
	Commit(task store.Task, p store.Progress, now time.Time) error
	Claim(task store.Task, owner string, event store.Event) (store.Task, error)
	Reap(ctx context.Context, workspace string) error
	RequestCancel(taskID string, event store.Event) error

	Alive(owner string) bool
	Task(ctx context.Context, id string) (store.Task, error)
	TaskByKey(ctx context.Context, workspace, key string) (store.Task, error)
	LatestTask(ctx context.Context, sessionID string) (store.Task, error)
	Ownerless(ctx context.Context, workspace string) ([]store.Task, error)
	CancelRequests(ctx context.Context, owner string) ([]string, error)
	Blockers(ctx context.Context, workspace, sessionID string) ([]store.Blocker, error)
	Session(ctx context.Context, id string) ([]store.Turn, error)
	Recent(ctx context.Context, filter store.Filter) ([]store.Summary, error)
}

// Engine accepts and runs one workspace's tasks. It is safe for concurrent use.
type Engine struct {
	journal   journal
	owner     *store.Owner
	workspace string
	agents    Agents
	provider  providers.Provider
	lookupEnv func(string) (string, bool)
	osUser    string
	log       *slog.Logger

	resumeWindow time.Duration
	adoption     Adoption
	adopting     atomic.Bool
	// outage holds the journal's fault while turns are waiting for it to pass.
	outage atomic.Pointer[error]

	scheduler *Scheduler
	holdings
	// work counts the turns' goroutines, and the writes that will make a job.
	work     sync.WaitGroup
	wake     chan struct{}
	watchers watchers

	// life ends when the engine starts to stop, and patience when it gives up
	// on a journal that cannot be written.
	life, patience context.Context
	stop           context.CancelCauseFunc
	supervisor     sync.WaitGroup
}

// New starts an engine. The caller must close it.
func New(ctx context.Context, opts Options) (*Engine, error) {
	return newEngine(ctx, opts, opts.Store)
}

func newEngine(ctx context.Context, opts Options, j journal) (*Engine, error) {
	owner, err := opts.Store.NewOwner(ctx)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		journal: j, owner: owner, workspace: opts.Workspace, agents: opts.Agents, provider: opts.Provider,
		lookupEnv: opts.LookupEnv, osUser: opts.OSUser, log: cmp.Or(opts.Log, slog.Default()),
		resumeWindow: cmp.Or(opts.ResumeWindow, DefaultResumeWindow), adoption: opts.Adoption,
		scheduler: cmp.Or(opts.Scheduler, NewScheduler(DefaultCapacity)),
		holdings:  holdings{jobs: map[string]*job{}}, wake: make(chan struct{}, 1),
	}
	e.life, e.stop = context.WithCancelCause(context.Background())
	var losePatience context.CancelFunc
	e.patience, losePatience = context.WithCancel(context.Background())

	e.supervisor.Go(func() {
		e.supervise()
		deadline := time.AfterFunc(stopGrace+cancelGrace, losePatience)
		e.releaseAll()
		deadline.Stop()
		losePatience()
		owner.Close()
	})
	return e, nil
}

// supervise follows what other processes do, until the engine stops.
func (e *Engine) supervise() {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	unfit := map[string]bool{}
	for {
		select {
		case <-e.life.Done():
			return
		case <-ticker.C:
		case <-e.wake:
		}
		err := errors.Join(e.noticeCancels(), e.adoptOwnerless(unfit), e.retryExclusive())
		if !e.stopping() && !errors.Is(err, store.ErrUnavailable) {
			e.failOn(err)
		}
	}
}

// persist repeats a use of the journal for as long as that is unavailable.
func (e *Engine) persist(use func(context.Context) error) error {
	delays := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	waited := false
	return backoff.Retry(func() error {
		err := use(context.Background())
		if errors.Is(err, store.ErrUnavailable) {
			waited = true
			if e.outage.Swap(&err) == nil {
				e.log.Error("turns wait until the journal can be written", "error", err)
			}
			return err
		}
		if waited && e.outage.Swap(nil) != nil {
			e.log.Info("the journal can be written again")
		}
		return backoff.Permanent(err)
	}, backoff.WithContext(delays, e.patience))
}

// failOn stops the engine over a fault that will not pass, such as a journal
// that a newer errand has migrated. Its lock goes, so others can take its tasks.
func (e *Engine) failOn(err error) {
	if err == nil || errors.Is(err, store.ErrFenced) || errors.Is(err, store.ErrNotFound) {
		return
	}
	e.log.Error("no more turns run in this process", "error", err)
	e.stop(fmt.Errorf("this errand process runs no more turns: %w", err))
}

// protect turns a panic into a [panicked] error.
func (e *Engine) protect(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicked{value}
			e.log.Error("a turn panicked", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return f()
}
