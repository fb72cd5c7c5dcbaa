package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestFilesAreFoundAndNamed(t *testing.T) {
	plain := markdown(onOllama)
	c := load(t, files{
		agentsDir + "README.md":            "# Agents\n\n---\n\nname: prose\n",
		agentsDir + "notes.md":             "# Notes\n",
		agentsDir + "notes.txt":            plain,
		agentsDir + ".#lock.md":            plain,
		agentsDir + "rigger.agent.md":      plain,
		agentsDir + "deck/bosun/agent.md":  plain,
		agentsDir + "deck/mate.md":         markdown(onOllama + "name: Mate.2"),
		agentsDir + "galley/mate.md":       markdown(onOllama + "name: cook"),
		agentsDir + "galley/second.md":     markdown(onOllama + "name: cook"),
		agentsDir + "torn.md":              markdown("tools: [a/b"),
		agentsDir + "mute.md":              "---\n" + onOllama + "---\n",
		"home/.agents/agents/rigger.md":    plain,
		"home/.agents/agents/navigator.md": plain,
	})
	if got, want := names(c), "Mate.2 bosun cook navigator rigger"; got != want {
		t.Errorf("got agents %q, want %q", got, want)
	}
	if file := mustAgent(t, c, "rigger").File; file != ".agents/agents/rigger.agent.md" {
		t.Errorf("rigger comes from %s", file)
	}
	if file := mustAgent(t, c, "navigator").File; !filepath.IsAbs(file) {
		t.Errorf("navigator comes from %s", file)
	}
	wantProblem(t, c, "notes.md:1: warning", "no frontmatter")
	wantProblem(t, c, "second.md:1: warning", "galley/mate.md")
	wantProblem(t, c, "torn.md:3: error")
	wantProblem(t, c, "mute.md:1: error", "description is required")
	if len(c.Problems) != 4 {
		t.Errorf("got problems %q", c.Problems)
	}
	_, err := c.Agent("purser")
	wantError(t, err, `the agents are "Mate.2", "bosun"`)
}

func TestARefusedAgentIsNotReplacedByAnother(t *testing.T) {
	c := load(t, files{
		agentsDir + "a.md":                markdown(onOllama + "name: invalid\nmax_turns: 0"),
		agentsDir + "b.md":                markdown(onOllama + "name: invalid"),
		agentsDir + "unparsed.md":         markdown("tools: ["),
		agentsDir + "crew/whole.md":       markdown("tools: ["),
		agentsDir + "whole.md":            markdown(onOllama),
		"home/.agents/agents/invalid.md":  markdown(onOllama),
		"home/.agents/agents/unparsed.md": markdown(onOllama),
	})
	if got := names(c); got != "whole" {
		t.Errorf("got agents %q", got)
	}
	_, err := c.Agent("invalid")
	wantError(t, err, "a.md:6: error: max_turns")
}

func TestUnknownAgentErrorHidesWhatParentsCannotReach(t *testing.T) {
	_, err := loadHead(t, "subagent: false").Agent("b")
	wantError(t, err, "there are no subagents")
}

func TestConfigReplacesTheWorkspacesFolder(t *testing.T) {
	w, root := open(t, files{
		ownSettings:              "model: {name: branch}",
		agentsDir + "branch.md":  markdown(onOllama),
		"trusted/settings.yaml":  "model: {name: trusted}",
		"trusted/agents/main.md": markdown(""),
	}, Options{Config: "trusted"})
	if c := w.Load(); names(c) != "main" || c.Agents[0].Model.Name != "trusted" {
		t.Errorf("got %q with problems %q", names(c), c.Problems)
	}

	dir := filepath.Join(root, "work")
	w, err := New(Options{Dir: dir, Home: dir, Config: filepath.Join(root, "trusted"), LookupEnv: env()})
	must(t, err)
	if got := names(w.Load()); got != "main" {
		t.Errorf("in a workspace that is the home folder, got %q", got)
	}
}

func TestLoadFollowsEdits(t *testing.T) {
	w, root := open(t, files{}, Options{})
	c := w.Load()
	if len(c.Agents)+len(c.Problems) > 0 {
		t.Fatalf("an empty workspace has %+v", c)
	}
	for _, step := range []struct{ file, text, want string }{
		{agentsDir + "a.md", markdown("skills: s"), "no skill"},
		{skillsDir + "s/SKILL.md", markdown(""), "no default model"},
		{ownSettings, "model: {name: one}", `"model":"one"`},
		{ownSettings, "model: {name: two}", `"model":"two"`},
		{skillsDir + "s/SKILL.md", markdown("") + "Row.", "Row."},
	} {
		write(t, root, files{step.file: step.text})
		c = w.Load()
		got := fmt.Sprint(c.Problems)
		if len(c.Agents) > 0 {
			got = c.Agents[0].Definition()
		}
		if !strings.Contains(got, step.want) {
			t.Errorf("after writing %s: got %s, want %s", step.file, got, step.want)
		}
		write(t, root, files{step.file: step.text})
		if w.Load() != c {
			t.Errorf("saving %s unchanged made a new catalog", step.file)
		}
	}
	must(t, os.Remove(filepath.Join(root, agentsDir, "a.md")))
	if got := names(w.Load()); got != "" {
		t.Errorf("a deleted agent stayed: %s", got)
	}
}

func TestLoadSeesEditsThatKeepSizeAndTime(t *testing.T) {
	w, root := open(t, files{}, Options{})
	path := filepath.Join(root, agentsDir, "a.md")
	save := func(file, name string, modified time.Time) {
		write(t, root, files{file: markdown(onOllama + "name: " + name)})
		must(t, os.Chtimes(filepath.Join(root, file), modified, modified))
	}

	recent := time.Now().Add(time.Minute) // stays recent however slowly the test runs
	save(agentsDir+"a.md", "one", recent)
	w.Load()
	save(agentsDir+"a.md", "two", recent)
	if got := names(w.Load()); got != "two" {
		t.Errorf("after an edit within one tick of the clock, got %q", got)
	}

	old := time.Now().Add(-time.Hour)
	save(agentsDir+"a.md", "six", old)
	w.Load()
	save("other.md", "ten", old)
	must(t, os.Rename(filepath.Join(root, "other.md"), path))
	if got := names(w.Load()); got != "ten" {
		t.Errorf("after another file took its place, got %q", got)
	}
}

func TestConcurrentLoadsSeeTheirOwnWrites(t *testing.T) {
	w, root := open(t, files{agentsDir + "README.md": ""}, Options{})
	var wg sync.WaitGroup
	for i := range 32 {
		wg.Go(func() {
			name := fmt.Sprint("a", i)
			err := os.WriteFile(filepath.Join(root, agentsDir, name+".md"), []byte(markdown(onOllama)), 0o644)
			if err == nil {
				_, err = w.Load().Agent(name)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func manyAgents(n int) files {
	tree := files{}
	for i := range n {
		tree[fmt.Sprintf("%sa%04d.md", agentsDir, i)] = markdown(onOllama)
	}
	return tree
}

func TestLimits(t *testing.T) {
	tree, plain := manyAgents(maxAgents), markdown(onOllama)
	tree[agentsDir+"Full.md"] = plain + strings.Repeat("x", maxFileSize-len(plain))
	tree[agentsDir+"Over.md"] = tree[agentsDir+"Full.md"] + "x"
	c := load(t, tree)
	mustAgent(t, c, "Full")
	wantProblem(t, c, "Over.md:1: error", "1 MiB")
	wantProblem(t, c, "a1023.md:1: error", "1024 agents")
	if len(c.Agents) != maxAgents {
		t.Errorf("got %d agents", len(c.Agents))
	}
	_, err := c.Agent("absent")
	wantError(t, err, "and 1004 more")
}

func BenchmarkLoadUnchanged(b *testing.B) {
	for _, n := range []int{10, maxAgents} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			tree := manyAgents(n)
			w, root := open(b, tree, Options{})
			old := time.Now().Add(-time.Hour)
			for name := range tree {
				must(b, os.Chtimes(filepath.Join(root, name), old, old))
			}
			w.Load()
			for b.Loop() {
				w.Load()
			}
		})
	}
}
