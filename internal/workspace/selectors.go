package workspace

import (
	"regexp"
	"slices"
	"strings"

	"errand/internal/workspace/frontmatter"
)

// maxTools bounds each list of selectors, as it bounds an agent's tools.
const maxTools = 512

var (
	grantKeys = []string{"tools", "disallowed_tools", "retry_safe"}

	// plainTool is what a deny entry may name. Anything else is more likely a
	// pattern or two entries run together, which would deny nothing.
	plainTool = regexp.MustCompile(`^(\*|[\pL\pN_]+([./:-]+[\pL\pN_]+)*)$`)
)

// grantReader reads an agent's selectors against the servers that it defines.
type grantReader struct {
	section
	servers []string
}

func readGrants(fields section, servers []Server) Grants {
	g := grantReader{section: fields}
	for _, server := range servers {
		g.servers = append(g.servers, server.Name)
	}
	on, off := g.switches()
	grants := Grants{Allow: g.allowed(g.bounded("tools", on))}
	denied := g.bounded("disallowed_tools", append(off, g.names("disallowed_tools")...))
	grants.Deny = g.denied(denied, len(grants.Allow) > 0)
	grants.RetrySafe = g.retrySafe(g.bounded("retry_safe", g.names("retry_safe")), grants)
	return grants
}

// switches reads tools, which may also be a mapping of names to true or false.
func (g grantReader) switches() (on, off []frontmatter.Value) {
	tools := g.values["tools"]
	if tools.Kind != frontmatter.Map {
		return g.names("tools"), nil
	}
	for _, field := range tools.Fields {
		name := frontmatter.Value{Kind: frontmatter.Text, Line: field.Line, Text: field.Key}
		switch granted, ok := field.Bool(); {
		case !ok:
			g.errorf(field.Line, "tools must be a list of server/tool, or map each of them to true or false")
		case granted:
			on = append(on, name)
		default:
			off = append(off, name)
		}
	}
	return on, off
}

func (g grantReader) bounded(key string, entries []frontmatter.Value) []frontmatter.Value {
	if len(entries) > maxTools {
		g.errorf(g.line(key), "%s has %d entries and the limit is %d: use server/*", key, len(entries), maxTools)
		return nil
	}
	return entries
}

// parse splits server/tool, and is ok if that is a selector of a defined server.
func (g grantReader) parse(text string) (s Selector, ok bool) {
	s.Server, s.Tool, _ = strings.Cut(text, "/")
	wellFormed := s.Tool == allTools || s.Tool != "" && !strings.Contains(s.Tool, allTools)
	return s, wellFormed && slices.Contains(g.servers, s.Server)
}

func (g grantReader) allowed(entries []frontmatter.Value) []Selector {
	var selectors []Selector
	var foreign, undefined []string
	for _, entry := range entries {
		s, ok := g.parse(entry.Text)
		meant, near := nearest(s.Server, g.servers)
		switch {
		case ok:
			selectors = append(selectors, s)
		case slices.Contains(g.servers, s.Server):
			g.errorf(entry.Line, "%s is not a selector: write server/tool or server/*, with no other pattern", quote(entry.Text))
		case s.Tool == "" || strings.Contains(s.Server, "("):
			foreign = append(foreign, entry.Text)
		case near:
			g.errorf(entry.Line, "%s names a server that mcp_servers does not define: did you mean %s?",
				quote(entry.Text), quote(meant))
		default:
			undefined = append(undefined, entry.Text)
		}
	}
	if len(foreign) > 0 {
		g.warnf(g.line("tools"), "nothing is granted by %s: a grant is server/tool or server/*, for a server in mcp_servers",
			listed(foreign))
	}
	if len(undefined) > 0 {
		g.warnf(g.line("tools"), "nothing is granted by %s: define the server under mcp_servers", listed(undefined))
	}
	return selectors
}

// denied refuses the file for an entry that it cannot apply, unless nothing is
// granted in the first place.
func (g grantReader) denied(entries []frontmatter.Value, anyGranted bool) []Selector {
	var selectors []Selector
	var idle []string
	for _, entry := range entries {
		s, ok := g.parse(g.fromClaude(entry.Text))
		switch {
		case ok && plainTool.MatchString(s.Tool):
			selectors = append(selectors, s)
		case anyGranted:
			g.errorf(entry.Line, "%s would deny nothing: write server/tool or server/*, where the server is one of %s",
				quote(entry.Text), listed(g.servers))
		default:
			idle = append(idle, entry.Text)
		}
	}
	if len(idle) > 0 && g.has("disallowed_tools") {
		g.warnf(g.line("disallowed_tools"), "denying %s has no effect, as no tool is granted: remove it", listed(idle))
	}
	return selectors
}

// fromClaude rewrites mcp__server__tool and mcp__server as selectors, if they
// can mean only one of the servers.
func (g grantReader) fromClaude(text string) string {
	var readings []string
	for _, server := range g.servers {
		if text == "mcp__"+server {
			readings = append(readings, server+"/"+allTools)
		} else if tool, ok := strings.CutPrefix(text, "mcp__"+server+"__"); ok {
			readings = append(readings, server+"/"+tool)
		}
	}
	if len(readings) != 1 {
		return text
	}
	return readings[0]
}

func (g grantReader) retrySafe(entries []frontmatter.Value, grants Grants) []Selector {
	var selectors []Selector
	for _, entry := range entries {
		s, ok := g.parse(entry.Text)
		if !ok {
			g.errorf(entry.Line, "%s must be server/tool or server/*, for a server in mcp_servers", quote(entry.Text))
			continue
		}
		if s.Tool != allTools && !grants.Allows(s.Server, s.Tool) {
			g.warnf(entry.Line, "%s is not granted, and retry_safe grants nothing: add it to tools", quote(entry.Text))
		}
		selectors = append(selectors, s)
	}
	return selectors
}
