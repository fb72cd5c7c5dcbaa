// Package scaffold adds files to a workspace's .agents folder without replacing
// any, and asks the loader beforehand what it would make of them.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Folder holds a workspace's agents, skills and settings.
const Folder = ".agents"

// File is one to add. Its Path is inside [Folder], with forward slashes.
type File struct {
	Path       string
	Data       []byte
	Executable bool
}

// Name is the file's path from the workspace.
func (f File) Name() string { return Folder + "/" + f.Path }

// Action is what became of a file.
type Action string

// The actions.
const (
	Wrote Action = "wrote"
	// Kept means that something was there already, and is untouched.
	Kept Action = "kept"
)

// Create adds the file to the workspace dir, unless anything has its path.
func Create(dir string, file File) (Action, error) {
	local, err := filepath.Localize(file.Path)
	if err != nil {
		return "", fmt.Errorf("%q is not a path inside %s: %w", file.Path, Folder, err)
	}
	path := filepath.Join(dir, Folder, local)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", fmt.Errorf("write %s: %w", file.Name(), err)
	}
	mode := fs.FileMode(0o666)
	if file.Executable {
		mode = 0o777
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return Kept, nil
	}
	if err != nil {
		return "", fmt.Errorf("write %s: %w", file.Name(), err)
	}
	_, err = out.Write(file.Data)
	if err = errors.Join(err, out.Close()); err != nil {
		_ = os.Remove(path) // or the next run would keep half a file
		return "", fmt.Errorf("write %s: %w", file.Name(), err)
	}
	return Wrote, nil
}

// Exists reports whether anything, even a broken link, has a path inside [Folder].
func Exists(dir, path string) bool {
	_, err := os.Lstat(filepath.Join(dir, Folder, filepath.FromSlash(path)))
	return err == nil
}
