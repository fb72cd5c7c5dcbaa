package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"errand/internal/mcpwire"
	"errand/workflow"
)

const (
	spawnAgent  = "spawn_agent"
	sendInput   = "send_input"
	waitAgent   = "wait_agent"
	cancelAgent = "cancel_agent"
	listAgents  = "list_agents"
)

// maxTraceparent leaves room for later versions of a 55-byte format.
const maxTraceparent = 256

// tool is a tool's listing and its handler.
type tool struct {
	mcp.Tool
	input *jsonschema.Schema
	serve func(context.Context, *mcp.CallToolRequest, arguments) (mcp.Result, error)
}

// arguments has the fields of all the tools; a tool's schema says which it takes.
type arguments struct {
	Name           string   `json:"name"`
	Task           string   `json:"task"`
	Target         string   `json:"target"`
	Message        string   `json:"message"`
	IdempotencyKey string   `json:"idempotencyKey"`
	TaskID         string   `json:"taskId"`
	TaskIDs        []string `json:"taskIds"`
}

type properties = map[string]*jsonschema.Schema

func text(description string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Description: description}
}

func object(fields properties, required ...string) *jsonschema.Schema {
	never := &jsonschema.Schema{Not: &jsonschema.Schema{}}
	return &jsonschema.Schema{Type: "object", Properties: fields, Required: required, PropertyOrder: required, AdditionalProperties: never}
}

const keyDescription = "Optional. Repeating a call with the same key returns the first call's task instead of starting another."

func (s *Server) describeTools(catalog []Entry) []tool {
	tools := []tool{s.spawnTool(catalog), {
		Tool: mcp.Tool{
			Name: sendInput, OutputSchema: outcomeSchema,
			Description: "Continue a sub-agent's conversation with another message. It remembers all its earlier turns, also across restarts.",
		},
		input: object(properties{
			"target":         text("The agentId of an earlier result."),
			"message":        text("What to tell the agent."),
			"idempotencyKey": text(keyDescription),
		}, "target", "message"),
		serve: s.sendInput,
	}}
	if s.opts.TasksOptional {
		tools = append(tools, s.blockingTools()...)
	}
	return tools
}

func (s *Server) spawnTool(catalog []Entry) tool {
	name := text("The agent to run.")
	for _, entry := range catalog {
		name.Enum = append(name.Enum, entry.Name)
	}
	return tool{
		Tool: mcp.Tool{
			Name: spawnAgent, OutputSchema: outcomeSchema,
			Description: "Hand a task to a sub-agent, which works with its own model and tools and returns a final answer. " + describeCatalog(catalog),
		},
		input: object(properties{
			"name":           name,
			"task":           text("The whole task. The agent sees nothing else of your conversation."),
			"idempotencyKey": text(keyDescription),
		}, "name", "task"),
		serve: s.spawnAgent,
	}
}

// publish lists a tool. Its calls are intercepted, so the SDK needs no handler.
func (s *Server) publish(t tool) {
	t.InputSchema = t.input
	s.mcp.AddTool(&t.Tool, nil)
}

func (s *Server) call(ctx context.Context, t tool, req *mcp.CallToolRequest) (mcp.Result, error) {
	if !s.opts.TasksOptional && !mcpwire.DeclaresTasks(req.Params.Meta) {
		return nil, s.tasks.Required()
	}
	args, err := t.decode(req.Params.Arguments)
	var result mcp.Result
	if err == nil {
		result, err = t.serve(ctx, req, args)
	}
	if refusal, ok := errors.AsType[*workflow.Refusal](err); ok {
		return mcpwire.NewToolResult(refusal.Error(), nil, true), nil
	}
	if err != nil {
		return nil, mcpwire.InternalError(err)
	}
	return result, nil
}

func (t tool) decode(raw json.RawMessage) (args arguments, err error) {
	if len(raw) == 0 {
		raw = json.RawMessage(`{}`)
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(raw, &given) != nil {
		return args, invalid("the arguments of %s must be a JSON object", t.Name)
	}
	for name := range given {
		if t.input.Properties[name] == nil {
			known := strings.Join(slices.Sorted(maps.Keys(t.input.Properties)), ", ")
			return args, invalid("%s has no argument %.80q; it takes {%s}", t.Name, name, known)
		}
	}
	for _, name := range t.input.Required {
		if value := string(given[name]); value == "" || value == "null" || value == `""` {
			return args, invalid("%s needs the argument %q. %s", t.Name, name, t.input.Properties[name].Description)
		}
	}
	err = json.Unmarshal(raw, &args)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = invalid("the argument %q must be of type %s, not %s", wrong.Field, wrong.Type, wrong.Value)
	}
	return args, err
}

func invalid(format string, args ...any) error {
	return &workflow.Refusal{Reason: workflow.InvalidRequest, Message: fmt.Sprintf(format, args...)}
}

func (s *Server) spawnAgent(ctx context.Context, req *mcp.CallToolRequest, args arguments) (mcp.Result, error) {
	return s.submit(ctx, req, workflow.Request{Agent: args.Name, Input: args.Task, IdempotencyKey: args.IdempotencyKey})
}

func (s *Server) sendInput(ctx context.Context, req *mcp.CallToolRequest, args arguments) (mcp.Result, error) {
	return s.submit(ctx, req, workflow.Request{SessionID: args.Target, Input: args.Message, IdempotencyKey: args.IdempotencyKey})
}

func (s *Server) submit(ctx context.Context, call *mcp.CallToolRequest, req workflow.Request) (mcp.Result, error) {
	req.Client = mcpwire.ClientName(ctx, call.Session, call.Params.Meta)
	if traceparent, _ := call.Params.Meta["traceparent"].(string); len(traceparent) <= maxTraceparent {
		req.Traceparent = traceparent
	}
	task, err := s.engine.Submit(ctx, req)
	if err != nil {
		return nil, err
	}
	if mcpwire.DeclaresTasks(call.Params.Meta) {
		return wireTask(task).Handle(), nil
	}
	// The task is accepted, so the parent must learn its id whatever goes wrong.
	if latest, err := s.waitFor(ctx, call, task.ID); err == nil {
		task = latest
	}
	return toolResult(task, OutcomeOf(task)), nil
}
