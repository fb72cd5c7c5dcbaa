package workspace

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// rescanInterval bounds how long [Workspace.LoadFor] can overlook an edit that
// gives the agent's name to another agent file.
const rescanInterval = time.Second

// LoadFor is [Workspace.Load] for a caller that needs one agent, as a turn does
// before each act. It looks at the folders, the settings, the lists, the skills
// and that agent's file, and so its cost does not grow with the other agents,
// unless the agent may delegate to them.
func (w *Workspace) LoadFor(name string) *Catalog {
	w.mu.Lock()
	last, catalog := w.last, w.catalog
	w.mu.Unlock()
	if time.Since(last.began) < rescanInterval {
		// Any other agent file may give or change a delegate.
		if agent, err := catalog.Agent(name); err == nil && !agent.MayDelegate && last.stands(agent.File) {
			return catalog
		}
	}
	return w.Load()
}

// stands reports whether a new scan would surely find the same, but for edits
// within agent files other than the named one.
func (s *scan) stands(name string) bool {
	for _, f := range s.files {
		if (f.kind != agentFile || f.name == name) && !unchanged(f.path, s.cache[cacheKey{f.kind, f.path}].info) {
			return false
		}
	}
	for _, f := range s.folders {
		if !f.stands() {
			return false
		}
	}
	return true
}

// folder is a folder as it was just before a scan looked into it. Adding,
// removing or renaming an entry changes its version.
type folder struct {
	path   string
	absent bool
	// info is nil while another change might leave it the same.
	info fs.FileInfo
}

func lookAt(path string) folder {
	now := time.Now()
	info, err := os.Stat(path)
	f := folder{path: path, absent: errors.Is(err, fs.ErrNotExist)}
	if err == nil && now.Sub(info.ModTime()) > mtimeGranularity {
		f.info = info
	}
	return f
}

func (f folder) stands() bool {
	if f.absent {
		return lookAt(f.path).absent
	}
	return unchanged(f.path, f.info)
}

func unchanged(path string, was fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && was != nil && sameVersion(was, info)
}
