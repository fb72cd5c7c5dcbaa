package filesystem

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// configFolder holds agent files, which name commands to run: a tool that could
// write there could run anything.
const configFolder = ".agents"

func isConfigFolder(path string) bool {
	return fold(filepath.Base(path)) == configFolder
}

func errConfig(at location) error {
	return fmt.Errorf("changing %q would change a %s folder, which is read-only for these tools: "+
		"describe the change and leave it to a person", at.name, configFolder)
}

// locateWritable is like locate, for a file or directory that will be written.
func (s *Server) locateWritable(ctx context.Context, path string) (location, error) {
	at, err := s.locate(path)
	if err != nil {
		return location{}, err
	}
	return at, s.refuseConfig(ctx, at, func(config route) bool { return config.holds(at.end) })
}

// locateMovable is like locateEntry, for either end of a move. A move also
// changes all that is reached through the path, so it refuses more.
func (s *Server) locateMovable(ctx context.Context, path string) (location, error) {
	at, err := s.locateEntry(path)
	if err != nil {
		return location{}, err
	}
	data, err := s.dataRoute()
	if err != nil {
		return location{}, err
	}
	if data.passes(at.end) {
		return location{}, fmt.Errorf("%q leads to errand's data folder, so it cannot take part in a move", path)
	}
	for _, dir := range s.dirs {
		if _, ok := relativeTo(at.end, dir.end); ok {
			return location{}, fmt.Errorf("%q is or holds an allowed directory: give the full path of something inside it", path)
		}
	}
	return at, s.refuseConfig(ctx, at, func(config route) bool {
		return config.holds(at.end) || config.passes(at.end)
	})
}

// refuseConfig fails if at is reached through a config folder, or if affects
// is true of a nearby config folder or of anything that it links to.
func (s *Server) refuseConfig(ctx context.Context, at location, affects func(config route) bool) error {
	if slices.ContainsFunc(at.steps, isConfigFolder) {
		return errConfig(at)
	}
	searched := map[string]bool{}
	for pending := s.configFoldersNear(at); len(pending) > 0; pending = pending[1:] {
		// A broken link still has a route, as far as it could be followed.
		config, err := trace(pending[0])
		if err != nil {
			config.end = pending[0]
		}
		if affects(config) {
			return errConfig(at)
		}
		if err != nil || searched[config.end] {
			continue
		}
		searched[config.end] = true
		links, err := linksBelow(ctx, config.end)
		if err != nil {
			return err
		}
		pending = append(pending, links...)
	}
	return nil
}

// configFoldersNear finds the config folders in and above at, the allowed
// directories, the working folder (a child's workspace) and the home folder.
func (s *Server) configFoldersNear(at location) []string {
	starts := []string{at.end}
	for _, dir := range s.dirs {
		starts = append(starts, dir.steps...)
	}
	for _, find := range []func() (string, error){os.Getwd, os.UserHomeDir} {
		if dir, err := find(); err == nil {
			starts = append(starts, dir)
		}
	}
	var found []string
	seen := map[string]bool{}
	for _, start := range starts {
		for dir := start; !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			config := filepath.Join(dir, configFolder)
			if _, err := os.Lstat(config); err == nil {
				found = append(found, config)
			}
		}
	}
	return found
}

// linksBelow passes over what it cannot read, since errand cannot load that either.
func linksBelow(ctx context.Context, dir string) ([]string, error) {
	var links []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
			links = append(links, path)
		}
		return ctx.Err()
	})
	return links, err
}

// refuseNestedConfig fails if the directory has a config folder at any depth.
func refuseNestedConfig(ctx context.Context, dir location) error {
	for entry, err := range dir.entries(ctx) {
		if err != nil {
			return err
		}
		child := dir.child(entry.Name())
		if isConfigFolder(child.end) {
			return errConfig(child)
		}
		if entry.IsDir() {
			if err := refuseNestedConfig(ctx, child); err != nil {
				return err
			}
		}
	}
	return nil
}
