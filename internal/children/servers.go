package children

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"errand/internal/workspace"
	"errand/workflow"
)

// servers is one agent's [workflow.Servers].
type servers struct {
	pool  *Pool
	agent *workspace.Agent
}

func (s servers) Grant(server, tool string) workflow.Grant {
	for _, definition := range s.agent.Servers {
		if definition.Name == server {
			return workflow.Grant{
				Allowed:      s.agent.Grants.Allows(server, tool),
				RetrySafe:    s.agent.Grants.IsRetrySafe(server, tool),
				ServerDigest: definition.Digest(),
			}
		}
	}
	return workflow.Grant{}
}

func (s servers) Open(ctx context.Context, sessionID string) (workflow.Toolbox, error) {
	if err := s.checkVariables(); err != nil {
		return nil, err
	}
	box := &toolbox{servers: map[string]*server{}}
	group, ctx := errgroup.WithContext(ctx)
	for _, definition := range s.agent.Servers {
		server := newServer(s.pool, s.agent, definition, sessionID)
		box.servers[definition.Name] = server
		group.Go(func() error { return server.open(ctx) })
	}
	err := group.Wait()
	if err == nil {
		box.catalog, err = newCatalog(box.servers, s.agent.Grants)
	}
	if err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// checkVariables reports every unset ${NAME} at once, before anything starts.
func (s servers) checkVariables() error {
	var problems []error
	for _, definition := range s.agent.Servers {
		_, err := definition.Expand(s.pool.lookupEnv)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
