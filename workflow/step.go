package workflow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"errand/providers"
	"errand/store"
)

const (
	// maxRetries bounds the retries of one step after transient failures.
	maxRetries = 6
	// maxRetryAfter is the longest wait that a provider may ask for.
	maxRetryAfter = 5 * time.Minute
)

// newBackoff returns delays that double from half a second up to eight.
func newBackoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(500*time.Millisecond), backoff.WithMultiplier(2),
		backoff.WithMaxInterval(8*time.Second), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
}

// ask takes one step, and stages its reply or halts the turn. If ctx ends
// first nothing is staged: a model call has no effects and may be made again.
func (t *turn) ask(ctx context.Context, key string) error {
	req := providers.Request{
		Model: t.agent.Model, Key: key, System: t.agent.Instructions, Tools: t.toolbox.Tools(),
		CacheKey: digest(t.Task.SessionID),
		OnText:   func(string) { t.announce(activityCollecting) },
	}
	history := appendEntries(t.earlier, &t.Turn)
	replayKey := continuedKey(req, history)
	delays := backoff.WithMaxRetries(newBackoff(), maxRetries)
	activity := activityWaiting

	for retries := 0; ; {
		if err := t.prepare(activity); err != nil {
			return err
		}
		req.Messages = replay(history, replayKey)
		started := time.Now()
		reply, err := t.engine.provider.Complete(ctx, req)
		if err == nil {
			t.addReply(reply, replayKey, started)
			return nil
		}
		if ctx.Err() != nil {
			return nil
		}

		cause, ok := errors.AsType[*providers.Error](err)
		if !ok {
			cause = &providers.Error{Class: providers.Transient, Message: err.Error()}
		}
		message := t.clean(cause.Message, maxErrorBytes)
		if fresh := freshKey(req, history); cause.Class == providers.StaleReasoning && replayKey != fresh {
			replayKey = fresh
			t.addEvent(eventRetried, "without earlier reasoning: "+message)
			continue
		}
		delay := delays.NextBackOff()
		if cause.Class != providers.Transient || delay == backoff.Stop || cause.RetryAfter > maxRetryAfter {
			if cause.Class == providers.BadReply {
				t.addStep(t.newStep(reply.Usage, started)) // its tokens were spent all the same
			}
			t.halt = providerFailure(cause, message, retries)
			return nil
		}

		retries++
		if cause.RetryAfter > 0 {
			delay = cause.RetryAfter
		}
		note := fmt.Sprintf("retry %d of %d after %s: %s", retries, maxRetries, delay.Round(100*time.Millisecond), cut(message, 200))
		activity = activityWaiting + "; " + note
		t.addEvent(eventRetried, note)
		if err := t.prepare(activity); err != nil || !sleep(ctx, delay) {
			return err
		}
	}
}

func providerFailure(cause *providers.Error, message string, retries int) *store.Settlement {
	message = strings.TrimSuffix(message, ".")
	switch cause.Class {
	case providers.ContextLimit:
		return failure(ContextLimit, "the conversation no longer fits the model: %s. Start a new session with a smaller task, or give the agent a larger context window", message)
	case providers.Quota, providers.Invalid, providers.StaleReasoning:
		return failure(InvalidProviderRequest, "%s. Put that right, then start a new session", message)
	case providers.BadReply:
		return failure(ProviderError, "%s. Send a message to try again", message)
	}
	if cause.RetryAfter > maxRetryAfter {
		return failure(ProviderError, "%s. The provider asks for a wait of %s; send a message after that", message, cause.RetryAfter.Round(time.Second))
	}
	return failure(ProviderError, "%s (after %d retries). Send a message to try again", message, retries)
}

func (t *turn) newStep(usage providers.Usage, started time.Time) store.Step {
	return store.Step{
		Number: len(t.Steps) + 1, Provider: t.agent.Model.Provider, Model: t.agent.Model.Name,
		DefinitionDigest: t.definition.Digest, Usage: store.Usage(usage),
		StartedAt: started, Duration: time.Since(started),
	}
}

// addReply stages a reply, and plans its calls with what is allowed right now.
func (t *turn) addReply(reply providers.Reply, replayKey string, started time.Time) {
	step := t.newStep(reply.Usage, started)
	message := store.Message{
		Seq: len(t.Messages), Step: step.Number, Text: reply.Text, Raw: string(reply.Raw), ReplayKey: replayKey,
	}
	t.addStep(step)
	t.addMessage(message)
	for i, asked := range reply.Calls {
		call := store.Call{
			DispatchID: newID("dispatch"), MessageSeq: message.Seq, Position: i + 1,
			CallID: asked.ID, Name: asked.Name, Arguments: asked.Arguments, Tool: asked.Name, PlannedAt: time.Now(),
		}
		if blank := strings.TrimSpace(call.Arguments); blank == "" || blank == "null" {
			call.Arguments = "{}"
		}
		if server, tool, ok := t.toolbox.Lookup(asked.Name); ok {
			grant := t.agent.Servers.Grant(server, tool)
			call.Server, call.Tool, call.ServerDigest = server, tool, grant.ServerDigest
			call.Granted, call.RetrySafe = grant.Allowed, grant.RetrySafe
		}
		t.addCall(call)
	}
}

// sleep reports whether the whole delay passed before ctx ended.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}
