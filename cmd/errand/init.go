package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"errand/internal/display"
	"errand/internal/service"
	"errand/internal/setup"
	"errand/internal/setup/cmdline"
)

func (a *app) initCommand() *cobra.Command {
	var client string
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write settings and three agents to start from, or print a client's set-up",
		Long: "Write .agents/settings.yaml, from the Ollama or the keys that are found, and the agents\n" +
			"reviewer, implementer and test-runner. No file is replaced, and no key is written.\n" +
			"With --client, print how that MCP client starts errand, and write nothing.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			workspace, err := a.serviceOptions(args...)
			if err != nil {
				return err
			}
			home, _ := os.UserHomeDir() // without one there are no personal files
			opts := setup.Options{Dir: workspace.Dir, Home: home, Model: workspace.Model, WorkspaceID: workspace.ID, LookupEnv: os.LookupEnv}
			if cmd.Flags().Changed("client") {
				return a.printClient(client, workspace, opts)
			}
			result, err := setup.Init(cmd.Context(), opts)
			if err != nil {
				return err
			}
			return a.report(result, "%s", initText(result, opts.Dir))
		},
	}
	cmd.Flags().StringVar(&client, "client", "", "print the set-up of the client `NAME`: "+strings.Join(setup.Clients(), ", "))
	cmd.Flags().StringVar(&a.service.Model, "model", "", "use `PROVIDER/NAME` as the default model")
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(setup.Clients(), cobra.ShellCompDirectiveNoFileComp))
	a.jsonFlag(cmd)
	return cmd
}

func initText(result *setup.Result, dir string) string {
	var text strings.Builder
	for _, file := range result.Files {
		fmt.Fprintf(&text, "%-5s %s\n", file.Action, file.Path)
	}
	fmt.Fprintf(&text, "\nThe model is %s (%s).\n", result.Model, result.Reason)
	for _, note := range result.Notes {
		fmt.Fprintln(&text, note)
	}
	fmt.Fprintf(&text, "\nNext:\n  %s check --live\n  %[1]s run --agent reviewer \"Review my uncommitted changes\"\n  %[1]s init --client NAME    # %s",
		errandIn(dir), strings.Join(setup.Clients(), ", "))
	return text.String()
}

// errandIn is how a person who is in the current folder calls errand for dir.
func errandIn(dir string) string {
	if here, _ := service.WorkspaceDir("."); here == dir {
		return "errand"
	}
	return cmdline.Join("errand", "-C", dir)
}

// printClient keeps stdout for the snippet alone, so that it can be redirected.
func (a *app) printClient(client string, workspace service.Options, opts setup.Options) error {
	files, err := workspace.Files()
	if err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	s, err := setup.Client(client, executable, files.Load().Agents, opts)
	if err != nil {
		return err
	}
	if a.json {
		return display.JSON(os.Stdout, s)
	}
	if s.File == "" {
		note("Run this in %s:\n", opts.Dir)
	} else {
		note("Add this to %s:\n", s.File)
	}
	fmt.Println(display.Text(s.Snippet))
	if len(s.Notes) > 0 {
		note("\n%s", strings.Join(s.Notes, "\n"))
	}
	return nil
}
