//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"
)

func TestLinksAreFollowedAndEachFileReadOnce(t *testing.T) {
	w, root := open(t, files{
		"shared/agents/a.md":        markdown(onOllama + "skills: [s]"),
		"elsewhere/team/b.md":       markdown(onOllama),
		"elsewhere/skill/SKILL.md":  markdown(""),
		"shared/skills/README.md":   "",
		"work/main.go":              "",
		"home/.config/unrelated.md": "",
	}, Options{})
	for link, target := range map[string]string{
		"work/.agents":           "../shared",
		"home/.agents":           "../shared",
		"shared/agents/team":     "../../elsewhere/team",
		"shared/agents/twice":    "team",
		"shared/agents/z.md":     "a.md",
		"shared/skills/s":        "../../elsewhere/skill",
		"elsewhere/team/back-up": "../../shared/agents",
	} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	if c := w.Load(); names(c) != "a b" || len(c.Problems) > 0 {
		t.Errorf("got agents %q and problems %q", names(c), c.Problems)
	}
}

func TestOddFilesAreReportedWithoutBlocking(t *testing.T) {
	w, root := open(t, files{agentsDir + "a.md": markdown(onOllama)}, Options{})
	dir := filepath.Join(root, agentsDir)
	must(t, unix.Mkfifo(filepath.Join(dir, "pipe.md"), 0o644))
	must(t, unix.Mkfifo(filepath.Join(root, ownSettings), 0o644))
	must(t, unix.Mkfifo(filepath.Join(root, skillsDir), 0o644))
	must(t, os.Symlink(os.DevNull, filepath.Join(dir, "device.md")))
	must(t, os.Symlink("loop.md", filepath.Join(dir, "loop.md")))
	must(t, os.Symlink("absent", filepath.Join(dir, "gone")))

	c := w.Load()
	mustAgent(t, c, "a")
	for _, file := range []string{"pipe.md", "settings.yaml", "device.md"} {
		wantProblem(t, c, file+":1: error", "not a regular file")
	}
	wantProblem(t, c, "skills:1: error", "cannot be read")
	wantProblem(t, c, "loop.md:1: error", "cannot be read")
	wantProblem(t, c, "gone:1: warning")
	if w.Load() != c {
		t.Error("unchanged faults made a new catalog")
	}
}

func TestLoadForSeesALinksFolderAppearAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, root := open(t, files{personalAgent: markdown(onOllama), agentsDir + "b.md": markdown(onOllama)}, Options{})
		must(t, os.Symlink(filepath.Join(root, "team"), filepath.Join(root, agentsDir, "team")))
		age(t, root)
		w.Load()
		write(t, root, files{"team/a.md": markdown(onOllama)})
		if got := mustAgent(t, w.LoadFor("a"), "a").File; got != ".agents/agents/team/a.md" {
			t.Errorf("a comes from %s", got)
		}
	})
}
