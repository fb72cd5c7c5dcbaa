package main

import (
	"github.com/spf13/cobra"

	"errand/workflow"
)

func (a *app) sendCommand() *cobra.Command {
	var flags turnFlags
	cmd := &cobra.Command{
		Use:   "send AGENT_ID MESSAGE",
		Short: "Continue a session, and print the answer",
		Long:  "Continue a session. Progress goes to stderr and the answer to stdout.\nA MESSAGE of - is read from stdin. Ctrl-C cancels the turn.",
		Args:  cobra.ExactArgs(2), ValidArgsFunction: a.completeIDs(sessionID),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.startTurn(cmd.Context(), flags, workflow.Request{SessionID: args[0], Input: args[1]})
		},
	}
	flags.register(a, cmd)
	return cmd
}
