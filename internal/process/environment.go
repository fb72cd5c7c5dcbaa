package process

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// childMarker is set to 1 in every process that errand starts.
const childMarker = "ERRAND_CHILD"

// commonVariables give the home folder, the locale and the temp folder.
var commonVariables = []string{
	"HOME", "TMPDIR", "TMP", "TEMP", "TZ", "LANG", "LANGUAGE",
	"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
	"XDG_STATE_HOME",
}

// windowsVariables are those without which ordinary programs fail on Windows.
var windowsVariables = []string{
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE",
	"PROGRAMDATA", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "USERNAME", "USERPROFILE", "WINDIR",
}

// Environment returns a child's minimal environment, with values from lookup:
// PATH with errand's own folder first, the home and temp folders, the locale,
// the marker that [InsideChild] reads, and the variables that locate the data
// folder, which a built-in server must know in order to refuse it.
func Environment(lookup func(string) (string, bool)) []string {
	env := []string{"PATH=" + searchPath(lookup), childMarker + "=1"}
	pass := func(names []string) {
		for _, name := range names {
			if value, ok := lookup(name); ok {
				env = append(env, name+"="+value)
			}
		}
	}
	pass(commonVariables)
	if runtime.GOOS == "windows" {
		pass(windowsVariables)
	}
	if dataDir, _ := lookup("ERRAND_HOME"); dataDir != "" {
		// The child starts in another folder, where a relative path means something else.
		if absolute, err := filepath.Abs(dataDir); err == nil {
			dataDir = absolute
		}
		env = append(env, "ERRAND_HOME="+dataDir)
	}
	return env
}

func searchPath(lookup func(string) (string, bool)) string {
	var folders []string
	if self, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Dir(self))
	}
	if path, _ := lookup("PATH"); path != "" {
		folders = append(folders, path)
	}
	return strings.Join(folders, string(os.PathListSeparator))
}

// InsideChild reports whether this process descends from one that errand
// started. It guards against accidents only: a child can clear the marker.
func InsideChild() bool {
	return os.Getenv(childMarker) == "1"
}
