package workflow

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"errand/store"
)

// facts is what a decision needs besides the task's rows.
type facts struct {
	// agent is the definition as its files are now. It is nil only if halt is set.
	agent *Agent
	// halt is set once something other than the rows has ended the turn.
	halt *store.Settlement
	// elapsed is the task's running time so far.
	elapsed time.Duration
}

// A decision is the next thing that a turn does.
type decision interface{ decided() }

type (
	// ask the model for the next step.
	ask struct{}
	// send calls, side by side.
	send struct{ calls []*store.Call }
	// await the end of the work behind a call's handle.
	await struct{ call *store.Call }
	// recall that work, because the turn is ending.
	recall struct{ call *store.Call }
	// withhold a planned call, and tell the model why.
	withhold struct {
		call   *store.Call
		reason string
	}
	// doubt a call whose answer died with the turn's previous owner.
	doubt struct {
		call  *store.Call
		retry bool
	}
	// settle the task.
	settle struct{ store.Settlement }
)

func (ask) decided()      {}
func (send) decided()     {}
func (await) decided()    {}
func (recall) decided()   {}
func (withhold) decided() {}
func (doubt) decided()    {}
func (settle) decided()   {}

// decide is the turn's state machine. It is never called while a call is in
// flight, so a dispatched one was sent by an owner that is gone.
func decide(turn *store.Turn, f facts) decision {
	open := openCalls(turn)
	end := ending(turn, f, len(open) > 0)

	for _, call := range open {
		if call.Last().State == store.Dispatched {
			return doubt{call, end == nil}
		}
	}
	if len(open) == 0 {
		if end != nil {
			return settle{*end}
		}
		return ask{}
	}

	next := open[0]
	waiting := next.Last().State == store.Waiting
	switch {
	case waiting && end != nil:
		return recall{next}
	case waiting:
		return await{next}
	case end != nil && end.Status == store.Cancelled:
		return withhold{next, "the turn was cancelled first"}
	case end != nil:
		return withhold{next, "the turn ended first (" + end.ErrorKind + ")"}
	}
	if reason := objection(next, f.agent); reason != "" {
		return withhold{next, reason}
	}
	return send{neighbours(open, f.agent)}
}

// ending says how the turn must end, or nil if it goes on.
func ending(turn *store.Turn, f facts, callsOpen bool) *store.Settlement {
	if turn.Task.CancelRequested {
		return &store.Settlement{Status: store.Cancelled}
	}
	for i := range turn.Calls {
		if call := &turn.Calls[i]; call.Last().Blocking {
			return failure(AmbiguousToolExecution, "%s", blockedBy(call))
		}
	}
	last := turn.Messages[len(turn.Messages)-1]
	madeCalls := len(turn.Calls) > 0 && turn.Calls[len(turn.Calls)-1].MessageSeq == last.Seq
	switch {
	case last.Step > 0 && !madeCalls:
		return &store.Settlement{Status: store.Completed, AnswerSeq: last.Seq}
	case f.halt != nil:
		return f.halt
	case f.elapsed >= f.agent.Timeout:
		return failure(TurnTimeout, "the turn used its timeout of %s; send a message to let it go on, or raise timeout in the agent's file", f.agent.Timeout)
	case len(turn.Steps) >= f.agent.MaxTurns && !callsOpen:
		return failure(TurnLimit, "the turn used its %d steps without a final answer; send a message to let it go on, or raise max_turns in the agent's file", f.agent.MaxTurns)
	}
	return nil
}

func openCalls(turn *store.Turn) []*store.Call {
	var open []*store.Call
	for i := range turn.Calls {
		if call := &turn.Calls[i]; !call.Last().State.Final() {
			open = append(open, call)
		}
	}
	return open
}

// objection says why a planned call may not be sent. What was recorded with
// the call and what the files say now must both allow it.
func objection(call *store.Call, agent *Agent) string {
	if call.Server == "" {
		return fmt.Sprintf("there is no tool named %.80q; use one of the tools that you were given", call.Name)
	}
	grant := agent.Servers.Grant(call.Server, call.Tool)
	switch {
	case !call.Granted:
		return toolName(call) + " is not granted to this agent"
	case !grant.Allowed:
		return toolName(call) + " is no longer granted to this agent"
	case grant.ServerDigest != call.ServerDigest:
		return "the definition of the server " + call.Server + " changed after you made this call; make it again if it is still needed"
	case call.Last().Attempt > 1 && !grant.RetrySafe:
		return toolName(call) + " is no longer listed as safe to repeat"
	case !json.Valid([]byte(call.Arguments)) || !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{"):
		return "its arguments are not a JSON object; make the call again with valid JSON"
	}
	return ""
}

// neighbours returns the first open call, with those right after it if all of
// them may overlap.
func neighbours(open []*store.Call, agent *Agent) []*store.Call {
	overlaps := func(call *store.Call) bool {
		return call.Last().State == store.Planned && retrySafe(call, agent) && objection(call, agent) == ""
	}
	n := 1
	for overlaps(open[0]) && n < min(len(open), maxOverlap) && overlaps(open[n]) {
		n++
	}
	return open[:n]
}

// retrySafe reports whether the author listed the call as safe to repeat and,
// as far as can be told, still does.
func retrySafe(call *store.Call, agent *Agent) bool {
	if agent == nil || !call.RetrySafe {
		return call.RetrySafe
	}
	grant := agent.Servers.Grant(call.Server, call.Tool)
	return grant.RetrySafe || !grant.Allowed
}

func failure(kind Kind, format string, args ...any) *store.Settlement {
	return &store.Settlement{Status: store.Completed, ErrorKind: string(kind), ErrorMessage: fmt.Sprintf(format, args...)}
}

// blockedBy tells a person how to free a session.
func blockedBy(call *store.Call) string {
	return fmt.Sprintf("%[1]s was sent and never answered (%[2]s), so it may or may not have taken effect. "+
		"Find out which, then run `errand resolve %[3]s --executed` or `errand resolve %[3]s --not-executed`; "+
		"after that the session can be continued",
		toolName(call), call.Last().Result, call.DispatchID)
}

func toolName(call *store.Call) string { return call.Server + "/" + call.Tool }
