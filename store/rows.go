package store

import "time"

// Status is a task's state, in the words of the MCP Tasks extension.
type Status string

// The statuses. A turn that failed is Completed, with an error kind.
const (
	Working   Status = "working"
	Completed Status = "completed"
	Cancelled Status = "cancelled"
)

// Task is one turn of a session.
type Task struct {
	// Seq orders tasks by acceptance.
	Seq       int64
	ID        string
	SessionID string
	Agent     string
	Workspace string
	Status    Status
	// Activity says what the turn is doing while it is Running.
	Activity     string
	Answer       string
	ErrorKind    string
	ErrorMessage string
	Usage        Usage

	Owner       string
	Epoch       int
	Running     bool
	RunningTime time.Duration
	// Crashes counts the owners that died under it since it last made progress.
	Crashes int
	// Foreground tasks belong to a command that a person ran.
	Foreground bool
	Exclusive  bool
	// Variables maps a name to a salted digest of the value it started with.
	Variables       map[string]string
	CancelRequested bool
	// RequestDigest identifies the arguments given with an idempotency key.
	RequestDigest string

	CreatedAt, UpdatedAt, FinishedAt time.Time
}

// Settled reports whether the task has ended, after which it never changes.
func (t Task) Settled() bool { return !t.FinishedAt.IsZero() }

// Usage counts tokens. Input includes Cached.
type Usage struct {
	Input, Cached, Output int
}

// Turn is a task with all its rows, each kind in order.
type Turn struct {
	Task     Task
	Messages []Message
	Steps    []Step
	Calls    []Call
	Events   []Event
}

// Message is a task's input (Seq 0) or a model's reply.
type Message struct {
	Seq int
	// Step is the step that wrote a reply, and 0 for what was said to the model.
	Step int
	Text string
	// Raw is the provider's own form of a reply, valid under ReplayKey.
	Raw       string
	ReplayKey string
}

// Step is one model call.
type Step struct {
	Number           int
	Provider, Model  string
	DefinitionDigest string
	Usage            Usage
	StartedAt        time.Time
	Duration         time.Duration
}

// Call is a tool call that a reply asked for, and what was allowed at the time.
type Call struct {
	DispatchID string
	MessageSeq int
	// Position counts from 1 within the reply.
	Position int
	// CallID, Name and Arguments are as the model wrote them.
	CallID, Name, Arguments string
	// Server is empty if Name is no server's tool.
	Server, Tool       string
	ServerDigest       string
	Granted, RetrySafe bool
	PlannedAt          time.Time
	// Attempts is filled by reads, and then has at least one entry.
	Attempts []Dispatch
}

// Last is the attempt that stands for the call.
func (c *Call) Last() Dispatch { return c.Attempts[len(c.Attempts)-1] }

// State is how far a dispatch has come.
type State string

// The states.
const (
	Planned    State = "planned"
	Dispatched State = "dispatched"
	Waiting    State = "waiting"
	Succeeded  State = "succeeded"
	Failed     State = "failed"
	NotSent    State = "not_sent"
	Ambiguous  State = "ambiguous"
)

// Final reports whether a dispatch in this state has its result.
func (s State) Final() bool {
	return s == Succeeded || s == Failed || s == NotSent || s == Ambiguous
}

// Dispatch is one attempt to send a call.
type Dispatch struct {
	ID      string
	Attempt int
	State   State
	// Blocking means ambiguous, not safe to repeat and not yet resolved.
	Blocking bool
	// Handle is the child's task id, if it answered with one.
	Handle string
	// Result is the answer, or the reason why there is none.
	Result string
	// Images is JSON, or empty.
	Images                   string
	DispatchedAt, FinishedAt time.Time
	// Resolution is the zero value until a person gives one.
	Resolution Resolution
}

// Resolution is a person's word on what became of an ambiguous dispatch.
type Resolution struct {
	Verdict Verdict
	Result  string
	By      string
	At      time.Time
}

// Verdict says whether an ambiguous call took effect.
type Verdict string

// The verdicts.
const (
	Executed    Verdict = "executed"
	NotExecuted Verdict = "not_executed"
)

// Event is something that happened to a task besides a step or a dispatch.
type Event struct {
	At           time.Time
	Name, Detail string
}

// Definition is the text of an agent that a task ran under.
type Definition struct {
	Digest, Body string
}
