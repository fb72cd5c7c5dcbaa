package workflow

import (
	"context"
	"encoding/json"
	"time"

	"errand/providers"
	"errand/store"
)

// Agents finds the definitions of one workspace.
type Agents interface {
	// Agent returns the named agent as its files are now. The error says why
	// there is none, in words for a person.
	Agent(name string) (*Agent, error)
}

// Agent is a definition, ready to run.
type Agent struct {
	Name string
	// Subagent is false for an agent that parents cannot reach.
	Subagent bool
	// Exclusive turns of one workspace run one at a time.
	Exclusive    bool
	Model        providers.Model
	Instructions string
	MaxTurns     int
	Timeout      time.Duration

	// Delegates are the agents that it may hand work to.
	Delegates []Delegate
	// TokenBudget caps a task's tokens, descendants included, unless it is 0.
	TokenBudget int
	// Fallback models are tried in order when the one before has given out.
	Fallback []providers.Model
	// Compact lets older messages be summarised when the window fills.
	Compact bool
	// Output, if set, types the final answer.
	Output *Output

	// Definition is the text that the journal keeps. It holds no secret.
	Definition string
	// Variables names the parts of the environment that a process must share
	// with the one that accepted a task in order to carry it on.
	Variables []string
	// Mask hides the agent's secrets in a text.
	Mask    func(string) string
	Servers Servers
}

// Delegate is an agent as the one that may delegate to it sees it.
type Delegate struct {
	Name, Description string
}

// Output is the type of a final answer.
type Output struct {
	// Schema is a JSON Schema.
	Schema json.RawMessage
	// Validate says how a JSON value departs from it.
	Validate func(value json.RawMessage) error
}

// Observer follows the turns that one engine runs, as they happen. Its methods
// are called from the turns' goroutines and must not block.
type Observer interface {
	// Activity reports that a turn has begun something else.
	Activity(task store.Task, activity string)
	// Text passes on a reply as it arrives. If the step is then retried, the
	// text starts again.
	Text(task store.Task, delta string)
}

// Servers are an agent's tool servers and what it may do with them.
type Servers interface {
	// Grant says what the definition allows for a tool. It starts nothing.
	Grant(server, tool string) Grant
	// Open starts the servers that have a granted tool, or takes back those
	// that the session's previous turn left running.
	Open(ctx context.Context, sessionID string) (Toolbox, error)
}

// Grant is what a definition allows for one tool.
type Grant struct {
	Allowed bool
	// RetrySafe calls may be repeated and may overlap.
	RetrySafe bool
	// Ask calls wait for a person's yes.
	Ask bool
	// ServerDigest changes whenever the server's definition does.
	ServerDigest string
}

// Toolbox is a turn's running servers. It is safe for concurrent use.
type Toolbox interface {
	// Tools lists the granted tools, in a stable order.
	Tools() []providers.Tool
	// Skipped says which optional servers were left out, and why.
	Skipped() []string
	// Lookup gives the original names behind one that the model used. It also
	// knows the running servers' tools that are not granted.
	Lookup(name string) (server, tool string, ok bool)
	// Ready reports, without waiting, whether the server can take a call.
	Ready(server string) bool
	// Restart starts or connects the server again unless it is ready.
	Restart(ctx context.Context, server string) error
	// Call sends the call at most once. It returns promptly when ctx ends.
	Call(ctx context.Context, call Call) Answer
	// Await polls a handle to its end, restarting the server if it must. When
	// ctx ends first it leaves the work running and returns Pending.
	Await(ctx context.Context, server, handle string) Answer
	// Cancel stops the work behind a handle and returns how it ended, or
	// TimedOut if ctx ends first.
	Cancel(ctx context.Context, server, handle string) Answer
	// Close ends the turn's use of the servers. It does not wait for them.
	Close()
}

// Call is one attempt of a dispatch, under the tool's original names.
type Call struct {
	Server, Tool string
	// Arguments is a JSON object.
	Arguments json.RawMessage
	// IdempotencyKey is the same on every attempt.
	IdempotencyKey string
}

// Answer is what came of a [Call].
type Answer struct {
	Outcome Outcome
	// Text is the result, or else the reason why there is none.
	Text   string
	Images []providers.Image
	// Handle names the work of a Pending call.
	Handle string
}

// Outcome says what is known about a [Call].
type Outcome int

// The outcomes. The zero value is the one that claims the least.
const (
	// Lost: the call may have arrived, and the connection, the protocol or the
	// server's memory of the handle failed.
	Lost Outcome = iota
	// TimedOut: the call may have arrived, and its time or its context ended.
	TimedOut
	// Succeeded: the server answered.
	Succeeded
	// Failed: the server answered that the call failed, or refused it.
	Failed
	// NotSent: the call provably never left.
	NotSent
	// Pending: the server answered with a handle.
	Pending
)
