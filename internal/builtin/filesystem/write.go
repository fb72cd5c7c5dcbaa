package filesystem

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

type writeArgs struct {
	pathArgs
	Content string `json:"content" jsonschema:"The whole new content of the file."`
}

func (s *Server) writeFile(ctx context.Context, args writeArgs) (string, error) {
	if err := requireFileName(args.Path); err != nil {
		return "", err
	}
	at, err := s.locateWritable(ctx, args.Path)
	if err != nil {
		return "", err
	}
	if err := at.replace(args.Content); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d bytes to %s.", len(args.Content), printable(at.name)), nil
}

func (s *Server) createDirectory(ctx context.Context, args pathArgs) (string, error) {
	at, err := s.locateWritable(ctx, args.Path)
	if err != nil {
		return "", err
	}
	if err := at.root.MkdirAll(at.rel, 0o777); err != nil {
		return "", err
	}
	return fmt.Sprintf("The directory %s exists now.", printable(at.name)), nil
}

type moveArgs struct {
	Source      string `json:"source" jsonschema:"The file or directory to move."`
	Destination string `json:"destination" jsonschema:"Its new path, including its name."`
}

func (s *Server) moveFile(ctx context.Context, args moveArgs) (string, error) {
	from, err := s.locateMovable(ctx, args.Source)
	if err != nil {
		return "", err
	}
	to, err := s.locateMovable(ctx, args.Destination)
	if err != nil {
		return "", err
	}
	info, err := from.root.Lstat(from.rel)
	if err != nil {
		return "", err
	}
	if rel, ok := relativeTo(from.end, to.end); ok && rel != "." {
		return "", fmt.Errorf("%q cannot be moved into itself: choose a destination outside it", from.name)
	}
	if info.IsDir() {
		err = refuseNestedConfig(ctx, from)
	} else {
		err = requireFileName(args.Destination)
	}
	if err != nil {
		return "", err
	}
	if err := to.root.MkdirAll(filepath.Dir(to.rel), 0o777); err != nil {
		return "", err
	}
	switch err := renameNew(from, to); {
	case errors.Is(err, fs.ErrExist):
		return "", fmt.Errorf("%q already exists and is never overwritten: give a new path, including the file's name", to.name)
	case errors.Is(err, syscall.EXDEV):
		return "", fmt.Errorf("%q is on another disk than %q: write a copy there with write_file", to.name, from.name)
	case err != nil:
		return "", fmt.Errorf("move %q to %q: %w", from.name, to.name, err)
	}
	return fmt.Sprintf("Moved %s to %s.", printable(from.name), printable(to.name)), nil
}

// requireFileName keeps "docs/" from becoming a file named docs.
func requireFileName(path string) error {
	if path != "" && os.IsPathSeparator(path[len(path)-1]) {
		return fmt.Errorf("%q names a directory: add the file's name", path)
	}
	return nil
}

// replace gives the file new content atomically: readers, and whoever comes
// after a crash, find all of the old content or all of the new.
func (l location) replace(content string) error {
	old, err := l.existingFile()
	if err != nil {
		return err
	}
	dir := filepath.Dir(l.rel)
	if err := l.root.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp := filepath.Join(dir, ".errand-"+rand.Text()+".tmp")
	err = writeNew(l.root, temp, content, old)
	if err == nil {
		err = l.root.Rename(temp, l.rel)
	}
	if err != nil {
		_ = l.root.Remove(temp)
		// The cause alone, since the temporary name means nothing to the model.
		return fmt.Errorf("%q was not written: %w", l.name, errors.Unwrap(err))
	}
	// Not every system can flush a directory, and the write has happened anyway.
	if parent, err := l.root.Open(dir); err == nil {
		_ = parent.Sync()
		_ = parent.Close()
	}
	return nil
}

// existingFile describes the file that a write would replace, or is nil for none.
func (l location) existingFile() (fs.FileInfo, error) {
	info, err := l.root.Lstat(l.rel)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := l.requireFile(info); err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o222 == 0 {
		return nil, fmt.Errorf("%q is read-only: leave it, or ask a person to make it writable", l.name)
	}
	return info, nil
}

// writeNew creates a file, with the owner and mode of old if that is not nil.
func writeNew(root *os.Root, name, content string, old fs.FileInfo) error {
	perm := fs.FileMode(0o666)
	if old != nil {
		perm = old.Mode().Perm()
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if old != nil {
		keepOwner(file, old)
		if err := file.Chmod(perm); err != nil { // the umask may have cleared bits
			return err
		}
	}
	return file.Sync()
}
