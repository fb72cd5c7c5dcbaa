package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"errand/providers"
)

// Agent is a valid agent file, with its defaults and skills applied. Catalogs
// share their agents, so treat one as read-only.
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

// Variables returns the sorted names of the ${NAME}s in the agent's servers.
func (a *Agent) Variables() []string {
	var names []string
	for _, server := range a.Servers {
		names = append(names, server.Variables()...)
	}
	return sortedSet(names)
}

// Definition returns everything that a turn runs under, as canonical JSON for
// the journal. Placeholders are unexpanded, and secrets that were written into
// the file are masked.
func (a *Agent) Definition() string {
	servers := make(map[string]serverDefinition, len(a.Servers))
	for _, server := range a.Servers {
		servers[server.Name] = server.redacted().definition()
	}
	return string(canonical(agentDefinition{
		Name:         a.Name,
		Subagent:     a.Subagent,
		Exclusive:    a.Exclusive,
		Model:        a.Model,
		Instructions: a.Instructions,
		MaxTurns:     a.MaxTurns,
		Timeout:      a.Timeout.String(),
		Servers:      servers,
		Tools:        selectorSet(a.Grants.Allow),
		Disallowed:   selectorSet(a.Grants.Deny),
		RetrySafe:    selectorSet(a.Grants.RetrySafe),
	}))
}

type agentDefinition struct {
	Name      string `json:"name"`
	Subagent  bool   `json:"subagent"`
	Exclusive bool   `json:"exclusive,omitempty"`
	providers.Model
	Instructions string                      `json:"instructions"`
	MaxTurns     int                         `json:"max_turns"`
	Timeout      string                      `json:"timeout"`
	Servers      map[string]serverDefinition `json:"mcp_servers,omitempty"`
	Tools        []string                    `json:"tools,omitempty"`
	Disallowed   []string                    `json:"disallowed_tools,omitempty"`
	RetrySafe    []string                    `json:"retry_safe,omitempty"`
}

// Digest identifies the server's unexpanded definition, whatever its name.
func (s Server) Digest() string {
	sum := sha256.Sum256(canonical(s.definition()))
	return hex.EncodeToString(sum[:])
}

type serverDefinition struct {
	Type    Transport         `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Timeout string            `json:"timeout"`
}

func (s Server) definition() serverDefinition {
	return serverDefinition{
		Type:    s.Transport,
		Command: s.Command,
		Args:    s.Args,
		Env:     s.Env,
		Cwd:     s.Cwd,
		URL:     s.URL,
		Headers: s.Headers,
		Timeout: s.Timeout.String(),
	}
}

func canonical[T agentDefinition | serverDefinition](definition T) []byte {
	data, err := json.Marshal(definition)
	if err != nil {
		panic(err) // only a temperature that is not a number, which no valid agent has
	}
	return data
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
