package workflow

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"errand/internal/testkit/pgtest"
	"errand/providers"
	"errand/store"
)

func TestMain(m *testing.M) {
	// The same runs every time, unless -rapid.seed or -rapid.checks asks for others.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// world is a workspace on a real journal, with a scripted model, tools that
// record what they receive, and processes that can be killed at any boundary.
// It runs on the fake clock of a synctest bubble.
type world struct {
	t         failer
	store     *store.Store
	workspace string

	mu        sync.Mutex
	agents    map[string]Agent
	revoked   map[string]bool
	plans     map[string][]reply
	faults    map[string]int // how many each reply or call has had
	requests  []providers.Request
	received  []Call
	processes []*process
	// boundaries counts commits and sends, before and after. The process that
	// reaches one of the fuses dies there.
	boundaries int
	fuses      map[int]bool
	commits    int
	// full makes every write fail for now.
	full bool
}

// inWorld runs a test in a bubble, on a journal of its own.
func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	url := databaseURL(t)
	synctest.Test(t, func(t *testing.T) {
		journal := openJournal(t, t.TempDir(), url)
		defer journal.Close()
		w := newWorld(t, journal, "/workspace")
		defer w.close()
		test(t, w)
	})
}

// databaseURL migrates a PostgreSQL journal, if the tests are to use one. The
// wait for goose's lock needs the real clock.
func databaseURL(t *testing.T) string {
	url := pgtest.URL(t)
	if url != "" {
		check(t, openJournal(t, t.TempDir(), url).Close())
	}
	return url
}

func openJournal(t failer, dir, url string) *store.Store {
	journal, err := store.OpenURL(context.Background(), dir, url)
	check(t, err)
	return journal
}

func newWorld(t failer, journal *store.Store, workspace string) *world {
	w := &world{
		t: t, store: journal, workspace: workspace, agents: map[string]Agent{}, revoked: map[string]bool{},
		plans: map[string][]reply{}, faults: map[string]int{}, fuses: map[int]bool{},
	}
	w.edit("worker", func(*Agent) {})
	return w
}

func (w *world) close() {
	for _, p := range w.processes {
		p.kill()
		p.Close()
	}
}

// edit changes an agent's file, or makes one.
func (w *world) edit(name string, change func(*Agent)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	agent, ok := w.agents[name]
	if !ok {
		agent = Agent{
			Name: name, Subagent: true, Instructions: "Work.", MaxTurns: 32, Timeout: time.Hour,
			Model: providers.Model{Name: "first"}, Delegates: []Delegate{{Name: "worker"}},
			Mask: func(text string) string { return text },
		}
	}
	change(&agent)
	w.agents[name] = agent
}

// process is one errand.
type process struct {
	*Engine
	w    *world
	dead bool // guarded by w.mu
}

var errKilled = errors.New("the process was killed")

// start starts a server that adopts, unless an option says otherwise.
func (w *world) start(options ...func(*Options)) *process {
	p := &process{w: w}
	opts := Options{
		Store: w.store, Workspace: w.workspace, Agents: p, Provider: p, Adoption: AdoptAll,
		LookupEnv: environment(nil), Log: slog.New(slog.DiscardHandler),
	}
	for _, option := range options {
		option(&opts)
	}
	var err error
	p.Engine, err = newEngine(context.Background(), opts, mortalJournal{w.store, p})
	check(w.t, err)
	w.processes = append(w.processes, p)
	p.Adopt()
	return p
}

func environment(values map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}
}

func (p *process) Agent(name string) (*Agent, error) {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	agent, ok := p.w.agents[name]
	if !ok {
		return nil, fmt.Errorf("there is no file for %s", name)
	}
	agent.Definition, agent.Servers = name+agent.Instructions, tools{p}
	return &agent, nil
}

// kill is kill -9: the lock goes, and nothing more reaches the journal or a tool.
func (p *process) kill() {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	p.killLocked()
}

func (p *process) killLocked() {
	p.dead = true
	p.owner.Close()
	p.stop(errKilled)
}

// survives passes a boundary, and reports whether the process is still alive.
func (p *process) survives() bool {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	if !p.dead {
		if p.w.boundaries++; p.w.fuses[p.w.boundaries] {
			p.killLocked()
		}
	}
	return !p.dead
}

// mortalJournal puts a boundary before and after each of an engine's writes.
type mortalJournal struct {
	*store.Store
	p *process
}

// Listen hears nothing, since a read that never returns would stop the bubble's
// clock. The engines get by on their polls.
func (mortalJournal) Listen(context.Context, func(store.Notice)) {}

func (j mortalJournal) write(commit func() error) error {
	if !j.p.survives() {
		return errKilled
	}
	j.p.w.mu.Lock()
	full := j.p.w.full
	j.p.w.mu.Unlock()
	if full {
		return store.ErrUnavailable
	}
	err := commit()
	j.p.w.mu.Lock()
	j.p.w.commits++
	j.p.w.mu.Unlock()
	if !j.p.survives() {
		return errKilled
	}
	return err
}

func (j mortalJournal) Accept(sub store.Submission) (task store.Task, err error) {
	err = j.write(func() (err error) {
		task, err = j.Store.Accept(sub)
		return err
	})
	return task, err
}

func (j mortalJournal) Claim(task store.Task, owner string) (claimed store.Task, err error) {
	err = j.write(func() (err error) {
		claimed, err = j.Store.Claim(task, owner)
		return err
	})
	return claimed, err
}

func (j mortalJournal) Start(task store.Task, activity string, now time.Time) error {
	return j.write(func() error { return j.Store.Start(task, activity, now) })
}

func (j mortalJournal) Commit(task store.Task, p store.Progress, now time.Time) error {
	return j.write(func() error { return j.Store.Commit(task, p, now) })
}

func (j mortalJournal) RequestCancel(id string, event store.Event) error {
	return j.write(func() error { return j.Store.RequestCancel(id, event) })
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
