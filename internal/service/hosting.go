package service

import (
	"os"
	"path/filepath"

	"errand/internal/children"
	"errand/internal/hosting"
	"errand/internal/workspace"
)

// Children returns a pool for the workspace's child servers. Those from a list
// need the Journal.
func (o Options) Children() *children.Pool {
	lists := o.hostingClient()
	return children.NewPool(children.Options{Dir: o.Dir, Version: o.Version, LookupEnv: os.LookupEnv, Log: o.Log, Lists: &lists})
}

// Project returns the way to the workspace's listed servers, given its files.
// It needs the Journal.
func (o Options) Project(files *workspace.Workspace) *hosting.Project {
	return &hosting.Project{Client: o.hostingClient(), Files: files}
}

func (o Options) hostingClient() hosting.Client {
	place := hosting.Place{Dir: o.Dir, ID: o.ID}
	place.Home, _ = os.UserHomeDir() // without one there is no personal list
	if o.Config != "" {
		place.Config, _ = filepath.Abs(o.Config) // Files reports a failure
	}
	return hosting.Client{Place: place, Journal: o.Journal, LookupEnv: os.LookupEnv, Version: o.Version, Log: o.Log}
}
