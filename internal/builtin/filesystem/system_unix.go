//go:build unix

package filesystem

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// longName returns path: only Windows gives files a second, short name.
func longName(path string) string {
	return path
}

// keepOwner does what this user may: root keeps both ids, others the group.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(-1, int(stat.Gid))
		_ = file.Chown(int(stat.Uid), -1)
	}
}

// renameNew fails with [fs.ErrExist] if to exists. Unlike [os.Root.Rename] it
// never overwrites, and it works between two roots.
func renameNew(from, to location) error {
	fromDir, err := from.root.Open(filepath.Dir(from.rel))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := to.root.Open(filepath.Dir(to.rel))
	if err != nil {
		return err
	}
	defer toDir.Close()
	fromFD, fromName := int(fromDir.Fd()), filepath.Base(from.rel)
	toFD, toName := int(toDir.Fd()), filepath.Base(to.rel)

	err = renameExclusive(fromFD, fromName, toFD, toName)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// Some file systems, NFS among them, cannot check and rename in one step.
	if _, err := to.root.Lstat(to.rel); err == nil {
		return fs.ErrExist
	}
	return unix.Renameat(fromFD, fromName, toFD, toName)
}
