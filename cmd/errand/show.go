package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"errand/internal/display"
	"errand/store"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print the timeline of a task or a session",
		Args:  cobra.ExactArgs(1), ValidArgsFunction: a.completeIDs(taskID, sessionID),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, id := cmd.Context(), args[0]
			return withJournal(ctx, func(journal *store.Store) error {
				session := id
				if task, err := journal.Task(ctx, id); err == nil {
					session = task.SessionID
				} else if !errors.Is(err, store.ErrNotFound) {
					return err
				}
				turns, err := journal.Session(ctx, session)
				if errors.Is(err, store.ErrNotFound) {
					return fmt.Errorf("the journal has no task or session %.80q; `errand tasks` lists both ids", id)
				}
				if err != nil {
					return err
				}
				turns = slices.DeleteFunc(turns, func(turn store.Turn) bool { return id != session && id != turn.Task.ID })
				last := &turns[len(turns)-1]
				last.Task = withLiveOwner(journal, last.Task)
				if a.json {
					return display.JSON(os.Stdout, display.NewTimeline(turns))
				}
				return display.NewTimeline(turns).Write(os.Stdout)
			})
		},
	}
	a.jsonFlag(cmd)
	return cmd
}
