package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxAgents bounds a catalog.
const maxAgents = 1024

// MainAgent names the agent that runs when none is named.
const MainAgent = "main"

// Price is what a million tokens cost.
type Price struct {
	Input, Cached, Output float64
}

// Catalog is what a workspace's files held at one moment. It never changes.
type Catalog struct {
	// Agents are sorted by name.
	Agents []*Agent
	// Servers holds the entry that wins for each name in the lists, sorted by
	// name. Disabled and invalid entries are among them.
	Servers []ListedServer
	// Shadowed holds the user's entries that a project's entry hides.
	Shadowed []ListedServer
	// Prices is keyed by a model's name, or by provider/name.
	Prices map[string]Price
	// Problems are sorted by file and line.
	Problems []Problem

	// refused holds the first error of each agent that was left out.
	refused map[string]Problem
}

// Agent returns the named agent, whether or not it is a subagent. The error
// quotes the problem of a file that was refused, or else lists the subagents.
func (c *Catalog) Agent(name string) (*Agent, error) {
	i, found := slices.BinarySearchFunc(c.Agents, name, func(a *Agent, name string) int {
		return cmp.Compare(a.Name, name)
	})
	if found {
		return c.Agents[i], nil
	}
	if problem, ok := c.refused[name]; ok {
		return nil, fmt.Errorf("agent %s did not load: %s", quote(name), problem)
	}
	var names []string
	for _, agent := range c.Agents {
		if agent.Subagent {
			names = append(names, agent.Name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no agent is named %s, and there are no subagents: add a file under %s/agents/ and run errand check",
			quote(name), configFolder)
	}
	return nil, fmt.Errorf("no agent is named %s; the agents are %s", quote(name), listed(names))
}

// builder turns one scan into a catalog.
type builder struct {
	catalog *Catalog
	reports []*report
	models  models
	skills  skills
	// owners holds the file that has each name, whether or not it loaded, so
	// that a mistake in a file never puts another agent in its place.
	owners map[string]file
}

func (w *Workspace) build(s *scan) *Catalog {
	b := builder{
		catalog: &Catalog{Agents: []*Agent{}, refused: map[string]Problem{}},
		models:  models{lookupEnv: w.lookupEnv},
		skills:  make(skills, len(w.roots)),
		owners:  map[string]file{},
	}
	agentFiles := make([][]file, len(w.roots))
	for _, f := range s.files {
		switch f.kind {
		case settingsFile:
			b.models.readSettings(b.report(f), f)
		case skillFile:
			b.skills.read(b.report(f), f)
		case agentFile:
			agentFiles[f.root] = append(agentFiles[f.root], f)
		}
	}
	b.models.applyFlag(w.override)
	for _, files := range agentFiles {
		b.addAgents(files)
	}

	c := b.catalog
	c.Problems = append([]Problem{}, s.problems...)
	for _, r := range b.reports {
		c.Problems = append(append(c.Problems, r.errors...), r.warnings...)
	}
	slices.SortFunc(c.Agents, func(a, b *Agent) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(c.Problems, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return c
}

func (b *builder) report(f file) *report {
	r := &report{file: f.name}
	b.reports = append(b.reports, r)
	return r
}

// addAgents adds the agent files of one root.
func (b *builder) addAgents(files []file) {
	// The name of a file that does not parse is only a guess, so it yields to
	// the other files of its root.
	guessed := map[string]file{}
	for _, f := range files {
		r := b.report(f)
		if skipProse(r, f) {
			continue
		}
		doc, ok := f.open(r)
		if !ok {
			guessed[stem(f.name)] = f
			b.refuse(stem(f.name), r)
			continue
		}
		b.addAgent(r, f, readAgent(r, doc, &b.models, b.skills))
	}
	maps.Copy(guessed, b.owners)
	b.owners = guessed
}

func (b *builder) addAgent(r *report, f file, agent *Agent) {
	if owner, taken := b.owners[agent.Name]; taken {
		if owner.root == f.root {
			r.warnf(1, "skipped: %s and %s both define %s, and the first wins; rename one",
				owner.name, f.name, quote(agent.Name))
		}
		return
	}
	b.owners[agent.Name] = f
	if len(b.catalog.Agents) == maxAgents {
		r.errorf(1, "there are already %d agents, which is the limit: remove some", maxAgents)
	}
	if r.failed() {
		b.refuse(agent.Name, r)
		return
	}
	b.catalog.Agents = append(b.catalog.Agents, agent)
}

func (b *builder) refuse(name string, r *report) {
	if _, known := b.catalog.refused[name]; !known {
		b.catalog.refused[name] = r.errors[0]
	}
}
