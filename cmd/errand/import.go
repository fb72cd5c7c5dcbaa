package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"errand/internal/importer"
	"errand/internal/setup/scaffold"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import DIR",
		Short: "Convert Claude Code's agents into this workspace's, for review",
		Long: "Convert Claude Code's agents, with the skills and servers that they name, into .agents/.\n" +
			"DIR is a folder of agents, a .claude folder, or a project that holds one. No grant is\n" +
			"widened, what is dropped is reported, and no file is replaced.",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := a.workspace()
			if err != nil {
				return err
			}
			home, _ := os.UserHomeDir() // without one there are no personal skills
			report, err := importer.Import(importer.Options{From: a.path(args[0]), Dir: dir, Home: home})
			if report == nil {
				return err
			}
			err = errors.Join(err, a.report(report, "%s", importText(report, dir)))
			if err == nil && report.Count(importer.Failed) > 0 {
				return exitFailure
			}
			return err
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

func importText(report *importer.Report, dir string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Agents come from %s.\n", report.From)
	for _, note := range report.Notes {
		fmt.Fprintln(&text, note)
	}
	fmt.Fprintln(&text)
	for _, entry := range append(report.Agents, report.Skills...) {
		switch entry.Action {
		case scaffold.Wrote:
			fmt.Fprintf(&text, "%-7s %s, from %s\n", entry.Action, entry.File, entry.Source)
		case scaffold.Kept:
			fmt.Fprintf(&text, "%-7s %s, so %s is not imported\n", entry.Action, entry.File, entry.Source)
		default:
			fmt.Fprintf(&text, "%-7s %s\n", entry.Action, entry.Source)
		}
		for _, note := range entry.Notes {
			fmt.Fprintf(&text, "        - %s\n", note)
		}
	}
	fmt.Fprintf(&text, "\n%d agent(s) written, %d kept, %d skipped, %d failed\n\nNext, read the new files, and:\n",
		report.Count(scaffold.Wrote), report.Count(scaffold.Kept), report.Count(importer.Skipped), report.Count(importer.Failed))
	if report.NeedsModel {
		fmt.Fprintf(&text, "  %s init    # these agents use the default model, and none is set yet\n", errandIn(dir))
	}
	fmt.Fprintf(&text, "  %s check --live", errandIn(dir))
	return text.String()
}
