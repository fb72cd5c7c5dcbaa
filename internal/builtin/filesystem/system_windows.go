package filesystem

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// longName spells out a short name such as AGENTS~1, if the file exists.
func longName(path string) string {
	short, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return path
	}
	long := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetLongPathName(short, &long[0], uint32(len(long))); err != nil {
		return path
	}
	return windows.UTF16ToString(long)
}

// keepOwner does nothing: a new file inherits its access from its directory.
func keepOwner(*os.File, fs.FileInfo) {}

// renameNew fails with [fs.ErrExist] if to exists.
func renameNew(from, to location) error {
	source, err := syscall.UTF16PtrFromString(from.end)
	if err != nil {
		return err
	}
	destination, err := syscall.UTF16PtrFromString(to.end)
	if err != nil {
		return err
	}
	return syscall.MoveFile(source, destination)
}
