package importer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"errand/internal/setup/scaffold"
	"errand/internal/workspace"
	"errand/internal/workspace/frontmatter"
)

// maxTurns is the most that an agent file may ask for.
const maxTurns = 128

// agentKeys are those that the conversion reads.
var agentKeys = slices.Concat(denyKeys, []string{
	"name", "description", "tools", "model", "maxTurns", "skills", "mcpServers", "permissionMode", "subagent",
})

// agentFile is the frontmatter that is written.
type agentFile struct {
	Name        string                `yaml:"name"`
	Description string                `yaml:"description"`
	Subagent    *bool                 `yaml:"subagent,omitempty"`
	Model       string                `yaml:"model,omitempty"`
	MaxTurns    int                   `yaml:"max_turns,omitempty"`
	Exclusive   bool                  `yaml:"exclusive,omitempty"`
	Skills      []string              `yaml:"skills,omitempty"`
	Tools       []string              `yaml:"tools,omitempty"`
	Disallowed  []string              `yaml:"disallowed_tools,omitempty"`
	Ask         []string              `yaml:"ask,omitempty"`
	RetrySafe   []string              `yaml:"retry_safe,omitempty"`
	Servers     map[string]definition `yaml:"mcp_servers,omitempty"`
}

// converted is an agent that the loader has accepted.
type converted struct {
	data   []byte
	skills []*skill
	notes  notes
}

func (im *importer) convert(name string, doc *frontmatter.Document) (*converted, error) {
	fields := mapping(doc.Fields)
	if _, native := fields.find("provider", "mcp_servers"); native {
		return nil, errors.New("it is in errand's form already: copy it as it is")
	}
	c := &converted{}
	file := agentFile{Name: name, Description: fields.text("description"), Model: "inherit", Servers: map[string]definition{}}
	servers := im.project.servers(fields.get("mcpServers"))
	grants, err := readGrants(fields, im.project, servers, &c.notes)
	if err != nil {
		return nil, err
	}
	file.grantBuiltins(grants, servers, &c.notes)
	undefined := file.grantServers(grants, servers, &c.notes)
	file.readOptions(fields, &c.notes)
	c.skills = im.skills.named(fields.get("skills"), &c.notes)
	for _, skill := range c.skills {
		file.Skills = append(file.Skills, skill.folder)
	}

	data, agent, err := file.try(doc.Body, c.skills)
	if err != nil {
		return nil, err
	}
	c.data = data
	if needed := agent.Variables(); len(needed) > 0 {
		c.notes.addf("its servers read %s from errand's environment", strings.Join(needed, ", "))
	}
	if len(undefined) == 0 {
		return c, nil
	}
	// These grant nothing yet, and are refused if they look like a slip for a defined server.
	file.Tools = append(file.Tools, undefined...)
	if data, _, err := file.try(doc.Body, c.skills); err == nil {
		c.data = data
		c.notes.addf("no .mcp.json has a server for %s: define one in mcp_servers or .agents/mcp.json", strings.Join(undefined, ", "))
	} else {
		c.notes.addf("dropped %s: no such server was found", strings.Join(undefined, ", "))
	}
	return c, nil
}

// try returns the file's text, and the agent that the loader makes of it.
func (f *agentFile) try(body string, skills []*skill) ([]byte, *workspace.Agent, error) {
	head, err := yaml.Dump(f, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	if err != nil {
		return nil, nil, err
	}
	data := fmt.Appendf(nil, "---\n%s---\n\n%s\n", head, body)
	files := []scaffold.File{{Path: "agents/imported.md", Data: data}}
	for _, skill := range skills {
		files = append(files, skill.manifest())
	}
	agents, err := scaffold.Try(files...)
	if err != nil {
		return nil, nil, err
	}
	return data, agents[0], nil
}

func (f *agentFile) readOptions(fields mapping, n *notes) {
	var dropped []string
	for _, field := range fields {
		switch turns, _ := strconv.Atoi(field.Text); {
		case field.Key == "model" && field.Kind == frontmatter.List:
			n.addf("the list of models became inherit, the default model")
		case field.Key == "model" && field.Text != "" && field.Text != "inherit":
			n.addf("model %s became inherit, the default model", quote(field.Text))
		case field.Key == "subagent":
			reachable, _ := field.Bool()
			f.Subagent = &reachable
		case field.Key == "maxTurns" && turns > 0:
			if f.MaxTurns = min(turns, maxTurns); turns > maxTurns {
				n.addf("maxTurns became %d, the limit", maxTurns)
			}
		case field.Key == "maxTurns" || field.Key == "permissionMode" || !slices.Contains(agentKeys, field.Key):
			dropped = append(dropped, quote(field.Key))
		}
	}
	if len(dropped) > 0 {
		n.addf("dropped keys: %s", strings.Join(dropped, ", "))
	}
}

// including appends the item unless the list has it.
func including[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
