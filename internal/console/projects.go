package console

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"errand/internal/hosting"
	"errand/internal/service"
	"errand/internal/workspace"
	"errand/workflow"
)

const (
	// maxProjects bounds the sidebar, whose projects' files are looked at for each page.
	maxProjects = 20
	// personalKey stands for the user's own list where an address names a project.
	personalKey = "user"
)

// project is a workspace's files, or the user's own.
type project struct {
	*hosting.Project
	key string
	// engine is nil unless the host runs the workspace's agents.
	engine *workflow.Engine
}

func projectKey(dir string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(dir))) }

// Name is what people call the project.
func (p *project) Name() string { return filepath.Base(p.Dir) }

// Path is the start of the addresses of the project's pages.
func (p *project) Path() string { return "/projects/" + p.key }

// Served reports whether agents can be started from the console.
func (p *project) Served() bool { return p.engine != nil }

// Personal reports whether this stands for the user's own list.
func (p *project) Personal() bool { return p.key == personalKey }

func (p *project) scope() workspace.Scope {
	if p.Personal() {
		return workspace.ScopeUser
	}
	return workspace.ScopeProject
}

// Serve lists one of the host's workspaces. Its agents can be started and sent
// input unless engine is nil.
func (c *Console) Serve(files *hosting.Project, engine *workflow.Engine) {
	c.pin(files.Dir)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.projects[files.Dir] = &project{Project: files, key: projectKey(files.Dir), engine: engine}
}

func (c *Console) pin(dir string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.pinned, dir) {
		c.pinned = append(c.pinned, dir)
	}
}

// workspaces lists the pinned folders, and then the journal's, latest first.
func (c *Console) workspaces(ctx context.Context) ([]string, error) {
	known, err := c.journal.Workspaces(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Concat(c.pinned, slices.DeleteFunc(known, func(dir string) bool { return slices.Contains(c.pinned, dir) })), err
}

// project returns the same value for a folder each time, so that only the files
// that changed are parsed again.
func (c *Console) project(dir string) *project { return c.cachedProject(dir, dir, projectKey(dir)) }

// personal is the user's own list, as seen from the home folder, where no
// project's entry hides any of it.
func (c *Console) personal() *project {
	home, err := os.UserHomeDir()
	if err != nil {
		home = filepath.Dir(c.journal.Path()) // any folder without a list
	}
	return c.cachedProject(personalKey, home, personalKey)
}

func (c *Console) cachedProject(name, dir, key string) *project {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.projects[name] == nil {
		opts := c.serviceOptions(dir)
		files, _ := opts.Files() // only --config and --model can be at fault
		p := &project{Project: opts.Project(files), key: key}
		p.LookupEnv = c.lookupEnv
		c.projects[name] = p
	}
	return c.projects[name]
}

func (c *Console) serviceOptions(dir string) service.Options {
	return service.Options{Dir: dir, Journal: c.journal, Version: c.opts.Service.Version, Log: c.opts.Service.Log}
}

func (c *Console) lookupEnv(name string) (string, bool) {
	if lent := c.lentEnv.Load(); lent != nil {
		value, ok := (*lent)[name]
		return value, ok
	}
	return os.LookupEnv(name)
}

// projectOf finds the project in a request's address. It is never a folder that
// neither the journal nor a command has named.
func (c *Console) projectOf(r *http.Request) (*project, error) {
	key := r.PathValue("project")
	if key == personalKey {
		return c.personal(), nil
	}
	dirs, err := c.workspaces(r.Context())
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		if projectKey(dir) == key && isFolder(dir) {
			return c.project(dir), nil
		}
	}
	return nil, problemf(http.StatusNotFound, "The host does not know this project. Run `errand console` in its folder.")
}

// listedProjects are those of the sidebar: the first that still have a folder.
func (c *Console) listedProjects(ctx context.Context) ([]*project, error) {
	dirs, err := c.workspaces(ctx)
	var projects []*project
	for _, dir := range dirs {
		if len(projects) == maxProjects {
			break
		}
		if isFolder(dir) {
			projects = append(projects, c.project(dir))
		}
	}
	return projects, err
}

// isFolder is false for a workspace that is gone, or whose name is not a path.
func isFolder(workspace string) bool {
	info, err := os.Stat(workspace)
	return filepath.IsAbs(workspace) && err == nil && info.IsDir()
}
