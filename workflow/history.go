package workflow

import (
	"encoding/json"
	"fmt"
	"strings"

	"errand/providers"
	"errand/store"
)

// entry is a message of the history, with the key under which its Raw holds.
type entry struct {
	providers.Message
	replayKey string
}

// appendEntries adds a turn, whose calls are all final, to a history.
func appendEntries(history []entry, turn *store.Turn) []entry {
	calls := turn.Calls
	for _, message := range turn.Messages {
		if message.Step == 0 {
			history = append(history, entry{Message: providers.Message{Role: providers.RoleUser, Text: message.Text}})
			continue
		}
		reply := entry{providers.Message{Role: providers.RoleAssistant, Text: message.Text}, message.ReplayKey}
		if message.Raw != "" {
			reply.Raw = json.RawMessage(message.Raw)
		}
		var results []entry
		for ; len(calls) > 0 && calls[0].MessageSeq == message.Seq; calls = calls[1:] {
			call := &calls[0]
			reply.Calls = append(reply.Calls, providers.Call{ID: call.CallID, Name: call.Name, Arguments: call.Arguments})
			results = append(results, entry{Message: resultOf(call)})
		}
		history = append(append(history, reply), results...)
	}
	return history
}

// resultOf is the one result that the model sees for a call, whatever its
// attempts came to.
func resultOf(call *store.Call) providers.Message {
	last := call.Last()
	result := providers.Message{
		Role: providers.RoleTool, CallID: call.CallID, ToolName: call.Name,
		Text: last.Result, IsError: last.State != store.Succeeded,
	}
	if last.Images != "" {
		_ = json.Unmarshal([]byte(last.Images), &result.Images) // the text stands without them
	}
	const unanswered = "This call was sent and never answered"
	switch {
	case last.Resolution.Verdict == store.Executed:
		result.IsError = false
		result.Text = unanswered + ". A person checked: it was executed, so do not repeat it."
		if last.Resolution.Result != "" {
			result.Text += " Its result:\n" + last.Resolution.Result
		}
	case last.Resolution.Verdict == store.NotExecuted:
		result.Text = unanswered + ". A person checked: it was not executed. Make it again if it is still needed."
	case last.State == store.Ambiguous:
		result.Text = fmt.Sprintf("%s (%s). It may or may not have taken effect.", unanswered, last.Result)
	case last.State == store.NotSent && last.Attempt > 1:
		result.Text = fmt.Sprintf("%s. It may or may not have taken effect, and was not sent again: %s.", unanswered, last.Result)
	case last.State == store.NotSent:
		result.Text = fmt.Sprintf("This call was not sent: %s.", last.Result)
	}
	return result
}

// Reasoning is bound to the model and to everything that came before it. So a
// replay key has two parts: a digest of the model, the prompt and the tools,
// and the place in the history since which those have not changed. Changing
// them and changing them back gives a new key, and old reasoning stays dropped.

// freshKey is the key under which nothing in history is replayed raw.
func freshKey(req providers.Request, history []entry) string {
	parts := []string{string(req.Model.Wire), req.Model.BaseURL, req.Model.Name, req.System}
	for _, tool := range req.Tools {
		parts = append(parts, tool.Name, tool.Description, string(tool.Schema))
	}
	return fmt.Sprintf("%s/%d", digest(parts...), len(history))
}

// continuedKey is the last reply's key if that still holds, or else a fresh one.
func continuedKey(req providers.Request, history []entry) string {
	fresh := freshKey(req, history)
	prefix, _, _ := strings.Cut(fresh, "/")
	var last string
	for _, e := range history {
		if e.Role == providers.RoleAssistant {
			last = e.replayKey
		}
	}
	if strings.HasPrefix(last, prefix+"/") {
		return last
	}
	return fresh
}

// replay is the history as it is sent under a key.
func replay(history []entry, key string) []providers.Message {
	messages := make([]providers.Message, len(history))
	for i, e := range history {
		messages[i] = e.Message
		if e.replayKey != key {
			messages[i].Raw = nil
		}
	}
	return messages
}
