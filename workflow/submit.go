package workflow

import (
	"context"
	"errors"
	"strings"
	"time"

	"errand/store"
)

// Request asks for a turn.
type Request struct {
	// Agent names the agent of a new session, or else SessionID names the
	// session to continue.
	Agent, SessionID string
	Input            string
	// IdempotencyKey, if set, makes a repeat of the request return its task.
	IdempotencyKey string
	// FromPerson lets the request reach an agent that is no subagent.
	FromPerson bool
	// Foreground tasks are carried on only by a process that is asked for them.
	Foreground bool
	// Client and Labels go to the audit.
	Client string
	Labels map[string]string
}

// Submit accepts a turn, which then runs whatever becomes of ctx. The task is
// on disk when Submit returns it. A [*Refusal] means that no task was made.
func (e *Engine) Submit(ctx context.Context, req Request) (store.Task, error) {
	if err := req.validate(); err != nil {
		return store.Task{}, err
	}
	task, err := e.accept(ctx, req)
	if err == nil || req.IdempotencyKey == "" {
		return task, err
	}
	// A repeat is always turned down, if only for its key, and whatever the
	// reason it is owed the first answer.
	first, lookupErr := e.journal.TaskByKey(ctx, e.workspace, req.IdempotencyKey)
	switch {
	case errors.Is(lookupErr, store.ErrNotFound):
		return store.Task{}, err
	case lookupErr != nil:
		return store.Task{}, lookupErr
	case first.RequestDigest != req.digest():
		return store.Task{}, refuse(InvalidRequest, "this idempotencyKey was first used with other arguments; repeat those, or use a new key")
	}
	return e.Task(ctx, first.ID)
}

func (r Request) validate() error {
	switch {
	case strings.TrimSpace(r.Input) == "":
		return refuse(InvalidRequest, "the text for the agent is empty; say what it should do")
	case len(r.Input) > MaxInputBytes:
		return refuse(InvalidRequest, "the text for the agent is over the limit of %d KiB; put the bulk in a file that the agent can read", MaxInputBytes>>10)
	case len(r.IdempotencyKey) > MaxKeyBytes:
		return refuse(InvalidRequest, "idempotencyKey is over the limit of %d bytes; use a shorter one, such as a UUID", MaxKeyBytes)
	}
	return nil
}

func (r Request) digest() string { return digest(r.Agent, r.SessionID, r.Input) }

func (e *Engine) accept(ctx context.Context, req Request) (store.Task, error) {
	sub := store.Submission{
		Task: store.Task{
			ID: newID("task"), SessionID: newID("agent"), Agent: req.Agent, Workspace: e.workspace,
			Owner: e.owner.ID, Foreground: req.Foreground, Activity: activityStarting,
		},
		Input: strings.ToValidUTF8(req.Input, "\uFFFD"), IdempotencyKey: req.IdempotencyKey,
		OSUser: e.osUser, Client: req.Client, Labels: req.Labels,
	}
	if req.IdempotencyKey != "" {
		sub.Task.RequestDigest = req.digest()
	}
	if req.SessionID != "" {
		latest, err := e.resumable(ctx, req.SessionID)
		if err != nil {
			return store.Task{}, err
		}
		sub.After, sub.Task.SessionID, sub.Task.Agent = latest.ID, latest.SessionID, latest.Agent
	}

	agent, err := e.agents.Agent(sub.Task.Agent)
	switch {
	case err != nil:
		return store.Task{}, refuse(UnknownAgent, "%v", err)
	case !agent.Subagent && !req.FromPerson:
		return store.Task{}, refuse(UnknownAgent, "there is no subagent named %q; pick one from the catalog", agent.Name)
	}
	sub.Definition = definitionOf(agent)
	sub.Task.Exclusive = agent.Exclusive
	sub.Task.Variables = e.fingerprints(sub.Task.ID, agent)

	var task store.Task
	err = e.enter(!agent.Exclusive, func(slot bool) (_ *job, err error) {
		if !slot && e.backlog() > MaxQueued {
			return nil, refuse(CapacityExceeded, "%d tasks are already queued; wait for some to settle, or raise --capacity", MaxQueued)
		}
		sub.Task.Running, sub.Task.CreatedAt = slot, time.Now()
		task, err = e.journal.Accept(sub)
		return &job{task: task, definition: sub.Definition}, err
	})
	switch {
	case errors.Is(err, store.ErrSessionMoved):
		err = refuse(AgentBusy, "another message reached %s first; wait for that turn to settle", req.SessionID)
	case errors.Is(err, store.ErrNotFound):
		err = unknownSession(req.SessionID) // pruned just now
	}
	return task, err
}

// resumable returns the latest task of a session that may be continued.
func (e *Engine) resumable(ctx context.Context, sessionID string) (store.Task, error) {
	latest, err := e.journal.LatestTask(ctx, sessionID)
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && latest.Workspace != e.workspace:
		return latest, unknownSession(sessionID)
	case err != nil:
		return latest, err
	case !latest.Settled():
		return latest, refuse(AgentBusy, "the session's last turn, %s, has not settled; wait for it or cancel it", latest.ID)
	}
	blockers, err := e.journal.Blockers(ctx, e.workspace, sessionID)
	if err != nil {
		return latest, err
	}
	if len(blockers) > 0 {
		return latest, refuse(NonResumable, "%s: %s", AmbiguousToolExecution, blockedBy(&blockers[0].Call))
	}
	// With no blocker left, an ambiguous end has been resolved.
	if kind := Kind(latest.ErrorKind); kind != "" && kind != AmbiguousToolExecution && !kind.Resumable() {
		return latest, refuse(NonResumable, "the session ended with %s: %s", kind, latest.ErrorMessage)
	}
	return latest, nil
}

func unknownSession(id string) error {
	return refuse(UnknownAgent, "this workspace has no session %.80q; give the agentId of an earlier result, which starts with agent_", id)
}
