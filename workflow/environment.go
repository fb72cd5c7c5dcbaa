package workflow

import (
	"maps"
	"slices"

	"errand/providers"
	"errand/store"
)

// present is all that is recorded of a credential, which may be rotated.
const present = "set"

// fingerprints describes this process's environment as far as an agent uses it:
// each setting as it is, each credential that is present, and each variable as
// a digest salted with the task's id, or as "" if it is unset.
func (e *Engine) fingerprints(taskID string, agent *Agent) map[string]string {
	prints := map[string]string{}
	maps.Copy(prints, e.settings)
	for _, name := range append([]string{agent.Model.CredentialEnv}, agent.Credentials...) {
		if key, _ := e.lookupEnv(name); key != "" {
			prints[name] = present
		}
	}
	for _, name := range agent.Variables {
		prints[name] = ""
		if value, ok := e.lookupEnv(name); ok {
			prints[name] = digest(taskID, name, value)
		}
	}
	return prints
}

// unlike says how this process's environment differs, in what an agent uses,
// from the one that the task last ran in. Another shell's DATABASE_URL may be
// production.
func (e *Engine) unlike(task store.Task, agent *Agent) string {
	ours := e.fingerprints(task.ID, agent)
	used := slices.Concat([]string{agent.Model.CredentialEnv}, agent.Credentials, agent.Variables, slices.Sorted(maps.Keys(e.settings)))
	for _, name := range used {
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

// credential returns the model's key, which is empty if it needs none.
func (e *Engine) credential(model providers.Model) (key string, ok bool) {
	if model.CredentialEnv == "" {
		return "", true
	}
	key, _ = e.lookupEnv(model.CredentialEnv)
	return key, key != ""
}
