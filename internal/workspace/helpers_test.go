package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// files maps paths under a scratch folder to their text. The workspace is
// "work" and the user's home is "home".
type files map[string]string

const (
	agentsDir   = "work/.agents/agents/"
	skillsDir   = "work/.agents/skills/"
	ownSettings = "work/.agents/settings.yaml"
	// onOllama makes an agent independent of any default model.
	onOllama = "provider: ollama\nmodel: tiny\n"
)

// markdown returns a file whose head starts on line 3, after a description.
func markdown(head string) string {
	return "---\ndescription: Helps.\n" + head + "\n---\nBe brief.\n"
}

func env(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0] == name {
				return pair[1], true
			}
		}
		return "", false
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, root string, tree files) {
	t.Helper()
	for name, text := range tree {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

// open writes the files to a new scratch folder, and returns that too.
func open(t testing.TB, tree files, opts Options) (*Workspace, string) {
	t.Helper()
	root := t.TempDir()
	write(t, root, tree)
	opts.Dir, opts.Home = filepath.Join(root, "work"), filepath.Join(root, "home")
	if opts.Config != "" {
		opts.Config = filepath.Join(root, opts.Config)
	}
	if opts.LookupEnv == nil {
		opts.LookupEnv = env()
	}
	w, err := New(opts)
	must(t, err)
	return w, root
}

func load(t *testing.T, tree files) *Catalog {
	t.Helper()
	w, _ := open(t, tree, Options{})
	return w.Load()
}

// loadHead loads one agent, named a, in a workspace with a default model.
func loadHead(t *testing.T, head string) *Catalog {
	t.Helper()
	return load(t, files{ownSettings: "model: {name: tiny}", agentsDir + "a.md": markdown(head)})
}

func mustAgent(t *testing.T, c *Catalog, name string) *Agent {
	t.Helper()
	agent, err := c.Agent(name)
	must(t, err)
	return agent
}

func names(c *Catalog) string {
	var all []string
	for _, agent := range c.Agents {
		all = append(all, agent.Name)
	}
	return strings.Join(all, " ")
}

// wantProblem looks for one problem whose text has all the parts.
func wantProblem(t *testing.T, c *Catalog, parts ...string) {
	t.Helper()
	for _, problem := range c.Problems {
		lacks := func(part string) bool { return !strings.Contains(problem.String(), part) }
		if !slices.ContainsFunc(parts, lacks) {
			return
		}
	}
	t.Errorf("no problem has %q among %q", parts, c.Problems)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
