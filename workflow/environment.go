package workflow

import (
	"errand/providers"
	"errand/store"
)

// unlike says how this process's environment differs, in what the task's agent
// uses, from the one that accepted the task. Another shell's DATABASE_URL may
// be production.
func (e *Engine) unlike(task store.Task) string {
	agent, err := e.agents.Agent(task.Agent)
	if err != nil {
		// Which variables matter cannot be told, so all of them do.
		agent = &Agent{}
		for name := range task.Variables {
			agent.Variables = append(agent.Variables, name)
		}
	}
	if _, ok := e.credential(agent.Model); !ok {
		return agent.Model.CredentialEnv + " is not set here"
	}
	ours := e.fingerprints(task.ID, agent)
	for _, name := range agent.Variables {
		switch theirs, recorded := task.Variables[name]; {
		case !recorded || theirs == ours[name]:
		case ours[name] == "":
			return name + " is not set here"
		default:
			return name + " has another value here than where the turn started"
		}
	}
	return ""
}

// fingerprints gives a digest for each of the agent's variables, salted with
// the task's id, and an empty one for a variable that is unset.
func (e *Engine) fingerprints(taskID string, agent *Agent) map[string]string {
	prints := make(map[string]string, len(agent.Variables))
	for _, name := range agent.Variables {
		prints[name] = ""
		if value, ok := e.lookupEnv(name); ok {
			prints[name] = digest(taskID, name, value)
		}
	}
	return prints
}

// credential returns the model's key, which is empty if it needs none.
func (e *Engine) credential(model providers.Model) (key string, ok bool) {
	if model.CredentialEnv == "" {
		return "", true
	}
	key, _ = e.lookupEnv(model.CredentialEnv)
	return key, key != ""
}
