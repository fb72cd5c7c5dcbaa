package workspace

import (
	"fmt"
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
	// Ask holds the tools whose calls need a person's yes. It grants nothing.
	Ask []Selector
}

// Allows reports whether the tool is granted and not denied.
func (g Grants) Allows(server, tool string) bool {
	return covers(g.Allow, server, tool) && !g.denies(server, tool)
}

// IsRetrySafe reports whether the tool is allowed and safe to repeat.
func (g Grants) IsRetrySafe(server, tool string) bool {
	return g.Allows(server, tool) && covers(g.RetrySafe, server, tool)
}

// Asks reports whether a call of the tool needs a person's yes.
func (g Grants) Asks(server, tool string) bool { return guards(g.Ask, server, tool) }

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

// CheckDenied compares the deny list with the tools that a running server
// offers. It returns an error for an entry that names none of them but looks
// like a slip for one that is allowed, which no reading of the file can tell.
func (g Grants) CheckDenied(server string, offered []string) error {
	allowed := slices.DeleteFunc(slices.Clone(offered), func(tool string) bool { return !g.Allows(server, tool) })
	for _, s := range g.Deny {
		matches := func(tool string) bool { return strings.EqualFold(s.Tool, tool) }
		if s.Server != server || slices.ContainsFunc(offered, matches) {
			continue
		}
		if meant, ok := meantTool(s.Tool, allowed); ok {
			return fmt.Errorf("disallowed_tools has %s, which the server does not offer, while %s is granted: correct or remove the entry",
				quote(s.String()), quote(Selector{server, meant}.String()))
		}
	}
	return nil
}

// meantTool returns the tool that name misspells, or is a part of.
func meantTool(name string, tools []string) (string, bool) {
	for _, tool := range tools {
		if strings.Contains(fold(tool), fold(name)) {
			return tool, true
		}
	}
	return nearest(name, tools)
}

// allowsAny reports whether some tool of the server may be allowed.
func (g Grants) allowsAny(server string) bool {
	return g.Allows(server, allTools) || len(g.Exact(server)) > 0
}

func (g Grants) denies(server, tool string) bool { return guards(g.Deny, server, tool) }

// guards ignores the case of a tool's name, so that a slip fails closed.
func guards(selectors []Selector, server, tool string) bool {
	return slices.ContainsFunc(selectors, func(s Selector) bool {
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
