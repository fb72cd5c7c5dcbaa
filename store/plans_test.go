package store

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// wideStep matches the steps of a query plan that may read more as the journal
// grows: a scan, an index made on the spot, or a search that nothing narrows but
// a workspace or a range.
var wideStep = regexp.MustCompile(`^SCAN |AUTOMATIC|ANY\(|^SEARCH .*\((workspace_id=\?| AND |\w+[<>]\?)+\)$`)

// allowedSteps are the wide steps that may stay, each with its reason. Where
// statement is set, only the statements that hold that text may take the step.
var allowedSteps = []struct{ step, statement, reason string }{
	{`^SCAN CONSTANT ROW`, "", "it reads no table"},
	{`INDEX tasks_unsettled\b`, "", "the index holds only unsettled tasks"},
	{`INDEX tool_dispatches_(blocking|awaiting)\b`, "", "the indexes hold only calls that wait for a person"},
	{`^SCAN (subtree|family|f|line|under)$`, "WITH RECURSIVE", "it walks one tree of delegations"},
	{`^SEARCH under USING AUTOMATIC`, "WITH RECURSIVE", "it walks one tree of delegations"},
	{`^SCAN page$`, "DESC LIMIT ?) page", "it reads the rows that a LIMIT let through"},
	{`INDEX tasks_by_workspace\b`, "DESC LIMIT ?) page", "it reads the newest tasks, and stops at the LIMIT"},
}

func TestServingTurnsScansNoTable(t *testing.T) {
	s := openIn(t, t.TempDir())
	seen := recordStatements(s)
	serveTurns(t, s)
	pollAsAServerDoes(t, s)

	statements := slices.Sorted(maps.Keys(seen.statements))
	for _, sample := range []string{selectVersion, selectMessages, selectTask + `WHERE t.id = ?`} {
		if !slices.Contains(statements, sample) {
			t.Fatalf("the writer, the readers and their snapshots must all be recorded, but this was not: %s", sample)
		}
	}
	for _, statement := range statements {
		if steps := wideSteps(t, s, statement); len(steps) > 0 {
			t.Errorf("this statement reads more as the journal grows:\n%s\nIts plan has: %q", statement, steps)
		}
	}
}

func TestThePlanCheckSeesEachKindOfScan(t *testing.T) {
	s := openIn(t, t.TempDir())
	for _, statement := range []string{
		`SELECT id FROM tasks WHERE client = ?`,
		`SELECT id FROM tasks WHERE workspace_id = ? AND client = ?`,
		`SELECT id FROM tasks WHERE seq > ? AND client = ?`,
		`UPDATE tool_dispatches SET handle = NULL WHERE handle = ?`,
	} {
		if len(wideSteps(t, s, statement)) == 0 {
			t.Errorf("no scan was seen in %s", statement)
		}
	}
}

// serveTurns makes the calls that turns make, in all the ways that they can go.
func serveTurns(t *testing.T, s *Store) {
	keyed := submission("plain")
	keyed.IdempotencyKey, keyed.Task.Running, keyed.Task.Exclusive = "key", false, true
	plain := accept(t, s, keyed)
	must(t, s.Start(plain, "starting", noon))
	must(t, s.Commit(plain, Progress{Definition: &Definition{"d2", "{}"}, Variables: map[string]string{"NAME": ""}, Events: []Event{{At: noon}}}, noon))
	finish(t, s, plain, Dispatch{State: Succeeded})
	must(t, s.Fork(Session{ID: "agent_fork", Workspace: project, ForkOf: plain.SessionID, ForkBefore: 2, CreatedAt: noon}))

	next := submission("next")
	next.NewSession, next.Task.SessionID, next.After = false, plain.SessionID, plain.ID
	must(t, s.Commit(accept(t, s, next), Progress{Release: true}, noon))

	parent := accept(t, s, submission("parent"))
	child := delegateTo(t, s, parent, "child")
	asking := replyWith(child, Dispatch{State: AwaitingApproval})
	asking.Park = &Park{}
	must(t, s.Commit(child, asking, noon))
	succeeds(t)(s.Task(ctx, parent.ID))
	succeeds(t)(s.Decide("dispatch_child", Approval{Decision: Denied, At: noon}, ""))
	must(t, s.Background(parent.ID))
	must(t, s.RequestCancel(parent.ID, Event{At: noon}))
	must(t, s.Commit(claim(t, s, child.ID), Progress{Settlement: &Settlement{Status: Cancelled}}, noon))

	finish(t, s, accept(t, s, submission("doubt")), Dispatch{State: Ambiguous, Blocking: true})
	succeeds(t)(s.Resolve("dispatch_doubt", Resolution{Verdict: Executed, At: noon}))

	accept(t, s, submission("crashed"))
	must(t, s.Reap(ctx, project, noon))

	must(t, s.ApproveServer(project, ServerApproval{Server: "books", At: noon}))
	must(t, s.SetServerHealth(ServerKey{}, ServerHealth{CheckedAt: noon}))
	must(t, s.OweTriggerRun(project, "nightly", "owed"))
	succeeds(t)(s.OwedTriggerRun(ctx, project, "nightly"))
	must(t, s.ForgetTriggerRun(project, "nightly"))
}

// pollAsAServerDoes makes the reads of a turn, a request or an idle server.
// Reports that a person asks for, such as usage and export, may scan.
func pollAsAServerDoes(t *testing.T, s *Store) {
	ok := succeeds(t)
	ok(s.TaskByKey(ctx, project, "key"))
	ok(s.LatestTask(ctx, "agent_plain"))
	ok(s.Conversation(ctx, "agent_fork"))
	ok(s.Subtree(ctx, "task_parent"))
	ok(s.Budgets(ctx, "task_child", 100))
	ok(s.BlockersOf(ctx, "agent_parent"))
	ok(s.Blockers(ctx, project))
	ok(s.Approvals(ctx, project))
	ok(s.Recent(ctx, Filter{Workspace: project, LatestOnly: true, Limit: 20}))
	ok(s.Ownerless(ctx, project, 0))
	ok(s.UnsettledRoots(ctx, project))
	ok(s.CancelRequests(ctx, "first"))
	ok(s.Backlog(ctx))
	ok(s.ServerApproval(ctx, project, "books"))
	ok(s.ServerHealth(ctx, ServerKey{}))
	_, err := s.UnsettledTriggerTask(ctx, project, "nightly")
	wantErr(t, err, ErrNotFound)
}

func succeeds(t *testing.T) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		must(t, err)
	}
}

// recorder notes each statement on its way to the database, prepared or not.
type recorder struct {
	database
	mu         sync.Mutex
	statements map[string]bool
}

func recordStatements(s *Store) *recorder {
	r := &recorder{database: s.db, statements: map[string]bool{}}
	s.db, s.readers.db = r, r
	for _, w := range s.writers.all {
		w.db = r
	}
	return r
}

func (r *recorder) adapt(query string, args []any) (string, []any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statements[query] = true
	return r.database.adapt(query, args)
}

// wideSteps returns those of a statement's plan that nothing allows. The journal
// is never analysed, so the plan for a small one is the plan for a large one.
func wideSteps(t *testing.T, s *Store, statement string) []string {
	t.Helper()
	detail := func(step *string) []any { return []any{new(int), new(int), new(int), step} }
	steps, err := list(ctx, s.readers.pool, detail, "EXPLAIN QUERY PLAN "+statement, make([]any, strings.Count(statement, "?"))...)
	must(t, err)
	return slices.DeleteFunc(steps, func(step string) bool {
		for _, allowed := range allowedSteps {
			if regexp.MustCompile(allowed.step).MatchString(step) && strings.Contains(statement, allowed.statement) {
				return true
			}
		}
		return !wideStep.MatchString(step)
	})
}
