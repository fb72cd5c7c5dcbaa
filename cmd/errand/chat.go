package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"errand/internal/service"
	"errand/internal/terminal"
	"errand/internal/workspace"
	"errand/workflow"
)

func (a *app) chatCommand() *cobra.Command {
	req := workflow.Request{FromPerson: true, Foreground: true, Client: terminal.Client}
	cmd := &cobra.Command{
		Use:   "chat [--agent NAME | --resume AGENT_ID]",
		Short: "Talk with an agent",
		Long:  "Talk with an agent, by default the main one. Ctrl-C cancels a turn, and Ctrl-D ends the chat.",
		Args:  cobra.NoArgs,

		Annotations: map[string]string{keepsInterrupt: ""},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return a.withPerson(ctx, &terminal.Screen{Stream: true}, func(svc *service.Service, person *terminal.Person) error {
				if req.SessionID == "" {
					req.Agent = cmp.Or(req.Agent, workspace.MainAgent)
				}
				if err := svc.Engine.Check(ctx, req); err != nil {
					return err
				}
				last, err := person.Chat(ctx, cmp.Or(person.Keyboard, terminal.NewKeyboard()), req)
				if session := cmp.Or(last.SessionID, req.SessionID); session != "" {
					note("\nTo continue: errand chat --resume %s", session)
				}
				if err == nil && len(last.Awaiting) > 0 {
					return a.reportWaiting(last)
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&req.Agent, "agent", "", "the agent's `NAME`")
	cmd.Flags().StringVar(&req.SessionID, "resume", "", "continue the session `AGENT_ID`")
	cmd.Flags().Var((*labels)(&req.Labels), "label", "add a label to each task's audit row")
	cmd.MarkFlagsMutuallyExclusive("agent", "resume")
	_ = cmd.RegisterFlagCompletionFunc("agent", a.completeAgents)
	_ = cmd.RegisterFlagCompletionFunc("resume", a.completeIDs(sessionID))
	a.fileFlags(cmd)
	return cmd
}
