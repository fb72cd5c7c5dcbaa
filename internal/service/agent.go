package service

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"errand/internal/secret"
	"errand/internal/skills"
	"errand/internal/workspace"
	"errand/mcpserver"
	"errand/workflow"
)

// These flags decide which files and which model a turn gets, so a process that
// would carry it on must share them, as it must the agent's variables.
const (
	configFlag = "--config"
	modelFlag  = "--model"
)

func (o Options) lookupEnv(name string) (string, bool) {
	switch name {
	case configFlag:
		return o.Config, o.Config != ""
	case modelFlag:
		return o.Model, o.Model != ""
	}
	return os.LookupEnv(name)
}

// Agent implements [workflow.Agents].
func (s *Service) Agent(name string) (*workflow.Agent, error) {
	catalog := s.Files.Load()
	file, err := catalog.Agent(name)
	if err != nil {
		return nil, err
	}
	agent := &workflow.Agent{
		Name: file.Name, Subagent: file.Subagent, Exclusive: file.Exclusive,
		Model: file.Model, Fallback: file.Fallback, Instructions: file.Instructions,
		MaxTurns: file.MaxTurns, Timeout: file.Timeout, TokenBudget: file.TokenBudget, Compact: file.Compact,
		Definition: file.Definition(), Variables: append(treeVariables(catalog, file), configFlag, modelFlag),
		Mask:    secret.NewMasker(file.Secrets(os.LookupEnv)...).Mask,
		Servers: skills.With(s.pool.Servers(file), file.OnDemand),
	}
	for _, delegate := range file.Delegates {
		agent.Delegates = append(agent.Delegates, workflow.Delegate(delegate))
	}
	if file.OutputSchema != nil {
		agent.Output = &workflow.Output{
			Schema:   file.OutputSchema,
			Validate: func(value json.RawMessage) error { return validate(file.OutputSchema, value) },
		}
	}
	return agent, nil
}

// treeVariables names the variables of an agent and of all that it can delegate
// to, since a child starts in the environment of whoever runs its parent.
func treeVariables(catalog *workspace.Catalog, root *workspace.Agent) []string {
	var names []string
	seen := map[string]bool{root.Name: true}
	for queue := []*workspace.Agent{root}; len(queue) > 0; queue = queue[1:] {
		names = append(names, queue[0].Variables()...)
		for _, delegate := range queue[0].Delegates {
			if seen[delegate.Name] {
				continue
			}
			seen[delegate.Name] = true
			if agent, err := catalog.Agent(delegate.Name); err == nil {
				queue = append(queue, agent)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func validate(schemaJSON, valueJSON json.RawMessage) error {
	var schema jsonschema.Schema
	if err := json.Unmarshal(schemaJSON, &schema); err != nil {
		return err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(valueJSON, &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}

// Catalog lists the agents that parents may spawn.
func (s *Service) Catalog() []mcpserver.Entry {
	var entries []mcpserver.Entry
	for _, agent := range s.Files.Load().Agents {
		if agent.Subagent {
			entries = append(entries, mcpserver.Entry{Name: agent.Name, Description: agent.Description})
		}
	}
	return entries
}
