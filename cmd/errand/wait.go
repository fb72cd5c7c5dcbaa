package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"errand/internal/display"
	"errand/internal/service"
	"errand/mcpserver"
	"errand/store"
	"errand/workflow"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait TASK_ID",
		Short: "Follow a task to its end, and print its answer",
		Long:  "Follow a task to its end, and carry it on if it has lost its process.\nCtrl-C stops waiting and does not cancel the task.",
		Args:  cobra.ExactArgs(1), ValidArgsFunction: a.completeIDs(taskID),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withService(ctx, nil, func(svc *service.Service) error {
				task, err := follow(ctx, svc, args[0])
				if ctx.Err() != nil && !task.Settled() {
					note("stopped waiting; the task was not cancelled")
					return exitInterrupted
				}
				if err != nil {
					return unknownTask(args[0], err)
				}
				return a.reportTurn(ctx, task)
			})
		},
	}
	a.resumeWindowFlag(cmd)
	a.fileFlags(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// follow shows a task's progress until it settles or ctx ends.
func follow(ctx context.Context, svc *service.Service, id string) (store.Task, error) {
	return svc.Engine.Watch(ctx, id, func(task store.Task) {
		if !task.Settled() {
			note("  %s", display.Line(workflow.StatusMessage(task), 400))
		}
	})
}

// reportTurn prints how a turn ended, and fails unless it has an answer.
func (a *app) reportTurn(ctx context.Context, task store.Task) error {
	var err error
	switch {
	case a.json:
		err = display.JSON(os.Stdout, mcpserver.OutcomeOf(task))
	case task.ErrorKind != "":
		note("%s: %s", task.ErrorKind, task.ErrorMessage)
		if workflow.Kind(task.ErrorKind).Resumable() {
			note("To continue: errand send %s MESSAGE", task.SessionID)
		}
	case task.Status == store.Cancelled:
		note("cancelled")
	default:
		_, err = fmt.Println(strings.TrimSuffix(display.Text(task.Answer), "\n"))
	}
	switch {
	case err != nil || task.Status == store.Completed && task.ErrorKind == "":
		return err
	case ctx.Err() != nil:
		return exitInterrupted
	}
	return exitFailure
}
