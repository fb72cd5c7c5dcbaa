package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"errand/internal/display"
	"errand/internal/process"
	"errand/internal/service"
	"errand/internal/telemetry"
	"errand/internal/workspace"
	"errand/store"
)

// app holds the flags that several commands share.
type app struct {
	dir     string
	json    bool
	worker  bool
	service service.Options
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
}

// fileFlags are for the commands that read agent files.
func (a *app) fileFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.service.Config, "config", "", "take the .agents folder from `DIR` instead of the workspace")
	cmd.Flags().StringVar(&a.service.Model, "model", "", "use `PROVIDER/NAME` as the default model")
	_ = cmd.MarkFlagDirname("config")
}

// workspace is the folder that a command's optional DIR names, from -C if given.
func (a *app) workspace(args ...string) (string, error) {
	dir := ""
	if len(args) > 0 {
		dir = args[0]
	}
	return service.WorkspaceDir(a.path(dir))
}

// path resolves a folder's name from -C.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(cmp.Or(a.dir, "."), name)
}

// scope is the workspace of a command that covers all of them unless -C is
// given. That folder may be gone by now.
func (a *app) scope() (string, error) {
	if a.dir == "" {
		return "", nil
	}
	if dir, err := a.workspace(); err == nil {
		return dir, nil
	}
	return filepath.Abs(a.dir)
}

func (a *app) serviceOptions(args ...string) (opts service.Options, err error) {
	opts = a.service
	opts.Version, opts.Log = version(), slog.New(slog.NewTextHandler(os.Stderr, nil))
	if opts.Config != "" {
		if opts.Config, err = filepath.Abs(opts.Config); err != nil {
			return opts, err
		}
	}
	opts.Dir, err = a.workspace(args...)
	return opts, err
}

// catalog reads the workspace's files, and starts nothing.
func (a *app) catalog() (*workspace.Catalog, error) {
	opts, err := a.serviceOptions()
	if err != nil {
		return nil, err
	}
	files, err := opts.Files()
	if err != nil {
		return nil, err
	}
	return files.Load(), nil
}

func withJournal(ctx context.Context, use func(*store.Store) error) error {
	dir, err := service.DataDir()
	if err != nil {
		return err
	}
	journal, err := store.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer journal.Close() // every write is on disk already
	return use(journal)
}

// withService runs the engine of a workspace while use runs.
func (a *app) withService(ctx context.Context, dirArg []string, use func(*service.Service) error) error {
	opts, err := a.serviceOptions(dirArg...)
	if err != nil {
		return err
	}
	recorder, err := telemetry.New(ctx, opts.Version, opts.Log)
	if err != nil {
		return err
	}
	defer recorder.Close()
	opts.Recorder = recorder
	return withJournal(ctx, func(journal *store.Store) error {
		svc, err := service.Start(ctx, journal, opts)
		if err != nil {
			return err
		}
		defer svc.Close()
		return use(svc)
	})
}

// report prints a command's result: value under --json, or else a line of text.
func (a *app) report(value any, format string, args ...any) error {
	if a.json {
		return display.JSON(os.Stdout, value)
	}
	_, err := fmt.Println(display.Text(fmt.Sprintf(format, args...)))
	return err
}

// note tells a person something on stderr.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, display.Text(fmt.Sprintf(format, args...)))
}

// printTable prints rows in columns.
func printTable(header []string, rows [][]any) error {
	table := display.Columns(os.Stdout)
	err := table.Header(header)
	for _, row := range rows {
		err = errors.Join(err, table.Row(row))
	}
	return errors.Join(err, table.Close())
}

// personOnly keeps an agent from making a person's decision by accident.
func personOnly(cmd *cobra.Command) error {
	if process.InsideChild() {
		return fmt.Errorf("`%s` stands for a person's decision, so it does not run inside errand's own children; ask a person to run it in a terminal", cmd.CommandPath())
	}
	return nil
}

// unknownTask explains a task id that the workspace does not have.
func unknownTask(id string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("this workspace has no task %.80q; `errand tasks` lists its tasks, and -C DIR names another workspace", id)
	}
	return err
}
