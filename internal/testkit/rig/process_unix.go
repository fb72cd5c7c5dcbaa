//go:build unix

package rig

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Alive reports whether a process runs. An orphan that has ended does not, even
// in a container whose first process never reaps it.
func Alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // Linux only
	return !bytes.Contains(stat, []byte(") Z ")) && syscall.Kill(pid, 0) == nil
}
