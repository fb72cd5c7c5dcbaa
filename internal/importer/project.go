package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"errand/internal/workspace/frontmatter"
)

// project is what a project's .mcp.json and settings mean for all of its agents.
type project struct {
	// listed holds the definitions of .mcp.json, and converted those in use.
	listed    mapping
	converted map[string]*server
	// off names the servers that the settings switch off.
	off []string
	// denied and asked are the settings' rules, which hold for subagents too.
	denied, asked []rule
	variables     variables
	notes         notes
}

func readProject(from source, workspace string) (*project, error) {
	p := &project{converted: map[string]*server{}, variables: variables{}}
	dirs := []string{from.agents, from.config}
	if filepath.Base(from.config) == claudeFolder {
		dirs = append(dirs, filepath.Dir(from.config))
	}
	for _, dir := range append(dirs, workspace) {
		err := p.readServers(filepath.Join(dir, ".mcp.json"))
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		if err := p.readSettings(filepath.Join(from.config, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return p, nil
}

func (p *project) readServers(path string) error {
	top, err := readJSON(path)
	if err != nil {
		return err
	}
	p.listed = top
	if list, wrapped := top.find("mcpServers", "servers", "mcp_servers"); wrapped {
		p.listed = list.Fields
		for _, item := range list.Items {
			p.listed = append(p.listed, frontmatter.Field{Key: mapping(item.Fields).text("name"), Value: item})
		}
	}
	p.notes.addf("Servers come from %s.", path)
	return nil
}

func (p *project) readSettings(path string) error {
	settings, err := readJSON(path)
	if err != nil {
		return err
	}
	denied, denyErr := permissions(settings, "deny", path)
	asked, askErr := permissions(settings, "ask", path)
	if err := errors.Join(denyErr, askErr); err != nil {
		return err
	}
	p.denied, p.asked = append(p.denied, denied...), append(p.asked, asked...)
	for _, name := range settings.get("disabledMcpjsonServers").Items {
		p.off = append(p.off, name.Text)
	}
	if len(settings.child("hooks")) > 0 {
		p.notes.addf("The hooks in %s do not run in errand: if one guards a tool, review that tool's grants.", path)
	}
	return nil
}

func permissions(settings mapping, key, path string) ([]rule, error) {
	rules, ok := parseRules(settings.child("permissions").get(key))
	if !ok {
		return nil, fmt.Errorf("permissions.%s in %s is not a list of rules: correct it and import again", key, path)
	}
	for i, r := range rules {
		rules[i].origin = filepath.Base(path)
		if r.is("Read") || r.is("Edit") {
			rules[i].narrowed = true // here they cover every tool that reads, or that edits
		}
	}
	return rules, nil
}

// servers returns what an agent can name: its own servers, and the project's.
func (p *project) servers(own frontmatter.Value) map[string]*server {
	servers := map[string]*server{}
	for _, definition := range p.listed {
		name := serverName(definition.Key)
		if p.converted[name] == nil {
			p.converted[name] = convertServer(name, definition.Value, p.variables)
			if slices.Contains(p.off, definition.Key) {
				p.converted[name].unusable = "is switched off in the settings"
			}
		}
		servers[name] = p.converted[name]
	}
	// An item that is only a name refers to one of the project's.
	for _, item := range append([]frontmatter.Value{own}, own.Items...) {
		for _, definition := range item.Fields {
			name := serverName(definition.Key)
			servers[name] = convertServer(name, definition.Value, p.variables)
		}
	}
	return servers
}
