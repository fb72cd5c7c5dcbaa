package workspace

import (
	"slices"
	"strings"
)

// allTools is the Tool of a selector that covers a whole server.
const allTools = "*"

// Selector names one tool of a server, or all of them when Tool is "*".
type Selector struct {
	Server, Tool string
}

func (s Selector) String() string { return s.Server + "/" + s.Tool }

// Grants says which tools an agent may call. Deny wins.
type Grants struct {
	Allow, Deny, RetrySafe []Selector
}

// Allows reports whether the tool is granted and not denied.
func (g Grants) Allows(server, tool string) bool {
	return covers(g.Allow, server, tool) && !g.denies(server, tool)
}

// IsRetrySafe reports whether the tool is allowed and safe to repeat.
func (g Grants) IsRetrySafe(server, tool string) bool {
	return g.Allows(server, tool) && covers(g.RetrySafe, server, tool)
}

// Exact returns, sorted, the server's tools that are granted by name and not
// denied.
func (g Grants) Exact(server string) []string {
	var tools []string
	for _, s := range g.Allow {
		if s.Server == server && s.Tool != allTools && !g.denies(server, s.Tool) {
			tools = append(tools, s.Tool)
		}
	}
	return sortedSet(tools)
}

// denies ignores the case of a tool's name, so that a slip fails closed.
func (g Grants) denies(server, tool string) bool {
	return slices.ContainsFunc(g.Deny, func(s Selector) bool {
		return s.Server == server && (s.Tool == allTools || strings.EqualFold(s.Tool, tool))
	})
}

func covers(selectors []Selector, server, tool string) bool {
	return slices.Contains(selectors, Selector{server, tool}) ||
		slices.Contains(selectors, Selector{server, allTools})
}

func selectorSet(selectors []Selector) []string {
	var names []string
	for _, s := range selectors {
		names = append(names, s.String())
	}
	return sortedSet(names)
}
