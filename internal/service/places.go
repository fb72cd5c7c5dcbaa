package service

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
)

// DataDir is the folder of the journal: $ERRAND_HOME, or else errand in the
// user's state folder.
func DataDir() (string, error) {
	if dir := os.Getenv("ERRAND_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	state, err := stateDir()
	if err != nil {
		return "", fmt.Errorf("find the data folder: %w; set ERRAND_HOME", err)
	}
	return filepath.Join(state, "errand"), nil
}

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// WorkspaceDir gives a folder the one name by which the journal knows it.
func WorkspaceDir(dir string) (string, error) {
	const remedy = "give the folder of a project"
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return "", fmt.Errorf("workspace %s: %w; %s", dir, err, remedy)
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", fmt.Errorf("workspace %s is not a folder; %s", dir, remedy)
	}
	return resolved, nil
}

// OSUser is the name that the audit gives the person who runs this process.
func OSUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), strconv.Itoa(os.Getuid()))
}
