package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// sortedEntries is how many entries of a directory are held, and sorted, at once.
	sortedEntries = 10_000

	// Each {a,b} group multiplies the cost of a match, which cannot be interrupted.
	maxGlobGroups = 3
	maxGlobBytes  = 256
)

// entries yields what a directory holds. An error ends the sequence.
func (l location) entries(ctx context.Context) iter.Seq2[fs.DirEntry, error] {
	return func(yield func(fs.DirEntry, error) bool) {
		dir, err := l.openDir()
		if err != nil {
			yield(nil, err)
			return
		}
		defer dir.Close()
		for {
			batch, err := dir.ReadDir(sortedEntries)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
			slices.SortFunc(batch, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
			for _, entry := range batch {
				if err := ctx.Err(); !yield(entry, err) || err != nil {
					return
				}
			}
		}
	}
}

// A node is something that a walk found.
type node struct {
	location
	kind fs.FileMode // only the type bits
	path string      // from the start of the walk, with slashes
}

// A walk visits all that is below a directory. It leaves out the data folder,
// follows no links, and does not enter .git folders.
type walk struct {
	data    route
	exclude []glob
	out     *page
	// visit returns fs.SkipDir to stay out of a directory; any other error ends the walk.
	visit func(node) error
}

func (s *Server) walk(ctx context.Context, start location, excludePatterns []string, out *page, visit func(node) error) error {
	data, err := s.dataRoute()
	if err != nil {
		return err
	}
	w := walk{data: data, out: out, visit: visit}
	for _, pattern := range excludePatterns {
		g, err := parseGlob(pattern)
		if err != nil {
			return err
		}
		w.exclude = append(w.exclude, g)
	}
	return w.enter(ctx, node{location: start})
}

func (w walk) enter(ctx context.Context, dir node) error {
	for entry, err := range dir.entries(ctx) {
		if err != nil {
			if dir.path == "" || ctx.Err() != nil {
				return err
			}
			w.out.skip(dir.name)
			return nil
		}
		n := node{location: dir.child(entry.Name()), kind: entry.Type(), path: path.Join(dir.path, entry.Name())}
		if w.leavesOut(n) {
			continue
		}
		err := w.visit(n)
		if err == nil && n.kind.IsDir() && entry.Name() != ".git" {
			err = w.enter(ctx, n)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

func (w walk) leavesOut(n node) bool {
	if n.kind.IsDir() && w.data.holds(n.end) {
		return true
	}
	return slices.ContainsFunc(w.exclude, func(g glob) bool { return g.matches(n.path) })
}

// A glob without a slash matches a name at any depth; with one, a whole path.
type glob string

func parseGlob(pattern string) (glob, error) {
	if len(pattern) > maxGlobBytes || strings.Count(pattern, "{") > maxGlobGroups {
		return "", fmt.Errorf("a glob can have at most %d bytes and %d {...} groups: use a simpler one", maxGlobBytes, maxGlobGroups)
	}
	if !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf("%q is not a valid glob: use a pattern such as *.go or src/**/*.ts", pattern)
	}
	pattern = strings.TrimSuffix(pattern, "/")
	if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	return glob(strings.TrimPrefix(pattern, "./")), nil
}

func (g glob) matches(path string) bool {
	return doublestar.MatchUnvalidated(string(g), path)
}
