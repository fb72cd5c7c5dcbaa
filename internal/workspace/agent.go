package workspace

import (
	"time"

	"errand/providers"
)

// Agent is a valid agent file, with its defaults and skills applied.
type Agent struct {
	Name        string
	Description string
	// File is relative to the workspace if it lies inside it.
	File      string
	Subagent  bool
	Exclusive bool
	Model     providers.Model
	// Instructions is the file's body followed by the bodies of its skills.
	Instructions string
	MaxTurns     int
	Timeout      time.Duration
	// Servers holds those with a granted tool, sorted by name.
	Servers []Server
	Grants  Grants
}

// Transport is how a server is reached.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// Server is the definition of a child MCP server.
type Server struct {
	Name      string
	Transport Transport

	Command string
	Args    []string
	Env     map[string]string
	// Cwd is relative to the workspace unless it is absolute.
	Cwd string

	URL     string
	Headers map[string]string

	// Timeout bounds one call.
	Timeout time.Duration
}

// Selector names one tool of a server, or all of them when Tool is "*".
type Selector struct {
	Server, Tool string
}

// Grants says which tools an agent may call. Deny wins.
type Grants struct {
	Allow, Deny, RetrySafe []Selector
}
