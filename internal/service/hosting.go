package service

import (
	"os"

	"errand/internal/children"
)

// Children returns a pool for the workspace's child servers.
func (o Options) Children() *children.Pool {
	return children.NewPool(children.Options{Dir: o.Dir, Version: o.Version, LookupEnv: os.LookupEnv, Log: o.Log})
}
