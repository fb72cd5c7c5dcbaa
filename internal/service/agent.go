package service

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"errand/internal/secret"
	"errand/internal/skills"
	"errand/internal/workspace"
	"errand/mcpserver"
	"errand/providers"
	"errand/store"
	"errand/workflow"
)

// These flags decide which files and which model a turn gets, so a process that
// would carry it on must share them, as it must the agent's variables.
const (
	configFlag = "--config"
	modelFlag  = "--model"
)

func (o Options) settings() map[string]string {
	return map[string]string{configFlag: o.Config, modelFlag: o.Model}
}

// Inherit fills in the flags that a task ran under, where none were given.
func (o *Options) Inherit(task store.Task) {
	o.Config = cmp.Or(o.Config, task.Variables[configFlag])
	o.Model = cmp.Or(o.Model, task.Variables[modelFlag])
}

// use returns catalog. After a change it ends the servers that the files no longer have.
func (s *Service) use(catalog *workspace.Catalog) *workspace.Catalog {
	if s.loaded.Swap(catalog) != catalog {
		var configured []workspace.Server
		for _, agent := range catalog.Agents {
			configured = append(configured, agent.Servers...)
		}
		for _, listed := range catalog.Servers {
			if !listed.Disabled {
				configured = append(configured, listed.Server)
			}
		}
		s.pool.Retain(configured)
	}
	return catalog
}

// Agent implements [workflow.Agents].
func (s *Service) Agent(name string) (*workflow.Agent, error) {
	catalog := s.use(s.Files.LoadFor(name))
	file, err := catalog.Agent(name)
	if err != nil {
		return nil, err
	}
	agent := &workflow.Agent{
		Name: file.Name, Subagent: file.Subagent, Exclusive: file.Exclusive,
		Model: file.Model, Fallback: file.Fallback, Instructions: file.Instructions,
		MaxTurns: file.MaxTurns, Timeout: file.Timeout, TokenBudget: file.TokenBudget, Compact: file.Compact,
		Definition: file.Definition(),
		Mask:       secret.NewMasker(file.Secrets(os.LookupEnv)...).Mask,
		Servers:    skills.With(s.pool.Servers(file), file.OnDemand),
	}
	agent.Variables, agent.Credentials = treeEnvironment(catalog, file)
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

// treeEnvironment names the variables and credentials of an agent and of all that
// it can delegate to, since a child starts wherever its parent runs.
func treeEnvironment(catalog *workspace.Catalog, root *workspace.Agent) (variables, credentials []string) {
	seen := map[string]bool{root.Name: true}
	for queue := []*workspace.Agent{root}; len(queue) > 0; queue = queue[1:] {
		variables = append(variables, queue[0].Variables()...)
		for _, model := range append([]providers.Model{queue[0].Model}, queue[0].Fallback...) {
			credentials = append(credentials, model.CredentialEnv)
			if model.Provider == "ollama" {
				variables = append(variables, "OLLAMA_HOST") // a local prompt must stay local
			}
		}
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
	slices.Sort(variables)
	slices.Sort(credentials)
	return slices.Compact(variables), slices.Compact(credentials)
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
	for _, agent := range s.use(s.Files.Load()).Agents {
		if agent.Subagent {
			entries = append(entries, mcpserver.Entry{Name: agent.Name, Description: agent.Description})
		}
	}
	return entries
}
