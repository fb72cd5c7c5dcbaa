package workspace

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"errand/internal/workspace/frontmatter"
)

const (
	maxNameLength   = 64
	defaultMaxTurns = 32
	maxMaxTurns     = 128
	defaultTimeout  = 30 * time.Minute
)

var agentSchema = schema{
	keys: slices.Concat(modelKeys, grantKeys, []string{
		"name", "description", "subagent", "exclusive", "model", "max_turns", "timeout", "skills", "mcp_servers",
	}),
	aliases: map[string]string{"disallowedTools": "disallowed_tools", "maxTurns": "max_turns"},
	foreign: map[string]string{
		"mode":           "subagent: false keeps an agent from parents",
		"mcp-servers":    "its servers are not used; define them under mcp_servers",
		"mcpServers":     "its servers are not used; define them under mcp_servers",
		"permission":     "only tools and disallowed_tools say what an agent may do",
		"permissionMode": "only tools and disallowed_tools say what an agent may do",
	},
}

// readAgent returns an agent that is valid unless the report has failed. Its
// name is always set.
func readAgent(r *report, doc *frontmatter.Document, models *models, skills skills) *Agent {
	fields := agentSchema.read(r, doc.Fields)
	agent := &Agent{
		Name:        readName(fields),
		Description: fields.text("description"),
		File:        r.file,
		Subagent:    fields.boolean("subagent", true),
		Exclusive:   fields.boolean("exclusive", false),
		Model:       models.forAgent(fields),
		MaxTurns:    fields.count("max_turns", maxMaxTurns, defaultMaxTurns),
		Timeout:     fields.duration("timeout", defaultTimeout),
	}
	if agent.Description == "" {
		r.errorf(fields.line("description"), "description is required: say in a sentence when to use this agent")
	}
	parts := append([]string{doc.Body}, skills.bodies(fields)...)
	agent.Instructions = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")

	servers := readServers(fields)
	agent.Grants = readGrants(fields, servers)
	for _, server := range servers {
		if agent.Grants.allowsAny(server.Name) {
			agent.Servers = append(agent.Servers, server)
		} else {
			r.warnf(fields.line("mcp_servers"), "server %s has no granted tool and is never started: add %s to tools",
				quote(server.Name), quote(server.Name+"/*"))
		}
	}
	return agent
}

func readName(fields section) string {
	name, line := fields.text("name"), fields.line("name")
	switch {
	case !fields.has("name"):
		name = stem(fields.file)
	case strings.Contains(name, " "):
		fields.warnf(line, "name is a title, so the agent is named %s after its file: write a name without spaces",
			quote(stem(fields.file)))
		name = stem(fields.file)
	}
	length := utf8.RuneCountInString(name)
	if length == 0 || length > maxNameLength || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		fields.errorf(line, "name must be 1 to %d printable characters, such as code-reviewer", maxNameLength)
		return stem(fields.file)
	}
	return name
}

// stem is the name that a path implies: x for x.md, x.agent.md and x/agent.md.
func stem(file string) string {
	name := strings.TrimSuffix(path.Base(file), path.Ext(file))
	if folder := path.Base(path.Dir(file)); strings.EqualFold(name, "agent") && folder != "agents" {
		return folder
	}
	return strings.TrimSuffix(name, ".agent")
}

// skipProse reports whether a file is plain Markdown. Only a README is expected.
func skipProse(r *report, f file) bool {
	if !errors.Is(f.err, frontmatter.ErrNone) {
		return false
	}
	if !strings.HasPrefix(strings.ToUpper(path.Base(f.name)), "README") {
		r.warnf(1, "skipped, since it has no frontmatter: an agent file starts with ---, a description and --- again")
	}
	return true
}
