package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"errand/internal/display"
	"errand/internal/service"
	"errand/internal/terminal"
	"errand/internal/workspace"
	"errand/mcpserver"
	"errand/workflow"
)

func (a *app) runCommand() *cobra.Command {
	var flags turnFlags
	var agent string
	cmd := &cobra.Command{
		Use:     "run [--agent NAME] TASK",
		Short:   "Give an agent a task, and print its answer",
		Long:    "Give an agent a task. Progress goes to stderr and the answer to stdout.\nA TASK of - is read from stdin. Ctrl-C cancels the turn.\nThe exit code is 1 if the turn failed, and 3 if it was left waiting for an approval.",
		Example: `  errand run --agent reviewer "Review the last commit"`,
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.startTurn(cmd.Context(), flags, workflow.Request{Agent: agent, Input: args[0]})
		},
	}
	cmd.Flags().StringVar(&agent, "agent", workspace.MainAgent, "the agent's `NAME`; the main agent can delegate to all the others")
	_ = cmd.RegisterFlagCompletionFunc("agent", a.completeAgents)
	flags.register(a, cmd)
	return cmd
}

// turnFlags are shared by the commands that start a turn.
type turnFlags struct {
	labels labels
	detach bool
}

func (f *turnFlags) register(a *app, cmd *cobra.Command) {
	cmd.Flags().Var(&f.labels, "label", "add a label to the task's audit row")
	cmd.Flags().BoolVar(&f.detach, "detach", false, "print the task's id, and leave the turn to a background worker")
	a.fileFlags(cmd)
	a.jsonFlag(cmd)
}

func (a *app) startTurn(ctx context.Context, flags turnFlags, req workflow.Request) (err error) {
	// A worker gets the input as JSON, so that it cannot take a part for the whole.
	switch {
	case a.worker:
		err = json.NewDecoder(os.Stdin).Decode(&req.Input)
	case req.Input == "-":
		req.Input, err = readInput(ctx, os.Stdin)
	}
	if err != nil {
		return err
	}
	if flags.detach && !a.worker {
		input, _ := json.Marshal(req.Input) // a string always encodes
		if err = relayToWorker(ctx, bytes.NewReader(input)); ctx.Err() != nil {
			note("interrupted; `errand tasks` shows whether the task was accepted")
			return exitInterrupted
		}
		return err
	}
	a.continues = req.SessionID
	req.FromPerson, req.Foreground, req.Client, req.Labels = true, !a.worker, terminal.Client, flags.labels

	return a.withPerson(ctx, &terminal.Screen{}, func(svc *service.Service, person *terminal.Person) error {
		task, err := svc.Engine.Submit(ctx, req)
		if refusal, ok := errors.AsType[*workflow.Refusal](err); ok && a.json {
			_ = display.JSON(os.Stdout, mcpserver.Outcome{Kind: workflow.Kind(refusal.Reason), Message: refusal.Message})
		}
		if err != nil {
			return err
		}
		if a.worker {
			_ = a.report(mcpserver.OutcomeOf(task), "%s", task.ID) // the turn goes on even if the caller has gone
			finishAlone(ctx, svc)
			return nil
		}

		note("%s: session %s, task %s", task.Agent, task.SessionID, task.ID)
		if task, err = person.Run(ctx, task.ID); err != nil {
			return err
		}
		return a.reportTurn(ctx, person.Screen, task)
	})
}

// readInput reads one byte more than a turn takes, so that the engine refuses it.
func readInput(ctx context.Context, in io.Reader) (string, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		decoded := transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
		text, err = io.ReadAll(io.LimitReader(decoded, workflow.MaxInputBytes+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", exitInterrupted
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("read stdin: %w", err)
		}
		return string(text), nil
	}
}
