package workspace

import (
	"net/url"
	"slices"
)

// maxTriggers bounds the triggers of one agent.
const maxTriggers = 32

var triggerSchema = schema{keys: []string{"server", "resource", "task"}, misplaced: grantKeys, place: topLevel}

func readTriggers(agent section, lists *serverLists) []Trigger {
	var triggers []Trigger
	for _, block := range agent.blocks("triggers", maxTriggers, "{server: ci, resource: 'ci://builds', task: Explain the failure}") {
		fields := triggerSchema.child(agent.report, block)
		trigger := Trigger{
			Server:   fields.required("server", "name a hosted server of mcp.json"),
			Resource: fields.required("resource", "give the URI to subscribe to"),
			Task:     fields.required("task", "say what the agent is to do on each update"),
		}
		if u, err := url.Parse(trigger.Resource); trigger.Resource != "" && err == nil && u.Scheme == "" {
			fields.warnf(fields.line("resource"), "resource should be a URI, such as ci://builds, as its server lists it")
		}
		if trigger.Server != "" {
			checkHosted(fields, trigger.Server, lists)
		}
		if slices.Contains(triggers, trigger) {
			fields.errorf(fields.start, "this trigger repeats an earlier one, and would run each task twice: remove it")
		}
		triggers = append(triggers, trigger)
	}
	return triggers
}

func checkHosted(trigger section, server string, lists *serverLists) {
	line := trigger.line("server")
	entry, isListed := lists.byName[server]
	if !isListed {
		trigger.errorf(line, `a trigger needs a hosted server: add %s to %s/mcp.json, with "hosted": true`, quote(server), configFolder)
	} else if entry.usable(trigger.report, line) && !entry.Hosted {
		trigger.errorf(line, `a trigger needs a hosted server: add "hosted": true to %s at %s:%d`, quote(server), entry.File, entry.Line)
	}
}
