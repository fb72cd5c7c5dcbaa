package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"errand/internal/display"
	"errand/internal/workspace"
)

// checkReport is what check prints under --json.
type checkReport struct {
	Agents   []checkedAgent      `json:"agents"`
	Problems []workspace.Problem `json:"problems"`
}

type checkedAgent struct {
	Name     string `json:"name"`
	File     string `json:"file"`
	Subagent bool   `json:"subagent"`
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Validate a workspace's agent files, starting nothing",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			opts, err := a.serviceOptions(args...)
			if err != nil {
				return err
			}
			files, err := opts.Files()
			if err != nil {
				return err
			}
			catalog := files.Load()
			report := checkReport{Agents: []checkedAgent{}, Problems: append([]workspace.Problem{}, catalog.Problems...)}
			for _, agent := range catalog.Agents {
				report.Agents = append(report.Agents, checkedAgent{agent.Name, agent.File, agent.Subagent})
			}
			if a.json {
				err = display.JSON(os.Stdout, report)
			} else {
				err = printCheck(catalog.Agents, report.Problems)
			}
			if err == nil && slices.ContainsFunc(report.Problems, func(p workspace.Problem) bool { return p.Severity == workspace.SeverityError }) {
				return exitFailure
			}
			return err
		},
	}
	a.fileFlags(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func printCheck(agents []*workspace.Agent, problems []workspace.Problem) error {
	var rows [][]any
	for _, agent := range agents {
		name := agent.Name
		if !agent.Subagent {
			name += " (no subagent)"
		}
		rows = append(rows, []any{name, agent.Model.Provider + "/" + agent.Model.Name, agent.File})
	}
	if len(rows) > 0 {
		if err := printTable([]string{"AGENT", "MODEL", "FILE"}, rows); err != nil {
			return err
		}
		fmt.Println()
	}
	for _, problem := range problems {
		fmt.Println(display.Text(problem.String()))
	}
	fmt.Printf("%d agent(s), %d problem(s)\n", len(agents), len(problems))
	if len(agents)+len(problems) == 0 {
		fmt.Println("Agent files go in .agents/agents/; `errand init` writes some to start from.")
	}
	return nil
}
