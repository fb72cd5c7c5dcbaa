package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The standard library closes the main thread's handle, so ResumeThread is out of reach.
var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// members is a job object. Windows kills its processes when its only handle,
// which errand holds, is closed.
type members struct {
	job     windows.Handle
	command *os.Process
}

// startMembers keeps the command suspended until it is in the job, so that it
// can start nothing outside.
func startMembers(cmd *exec.Cmd) (*members, error) {
	job, err := createJob()
	if err != nil {
		return nil, fmt.Errorf("create a job object for %s: %w", cmd.Path, err)
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP
	if err := cmd.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	m := &members{job: job, command: cmd.Process}
	var joinErr error
	err = cmd.Process.WithHandle(func(handle uintptr) { joinErr = m.join(handle) })
	if err := errors.Join(err, joinErr); err != nil {
		m.kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("put %s in a job object: %w", cmd.Path, err)
	}
	return m, nil
}

func createJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		_ = windows.CloseHandle(job)
		return 0, err
	}
	return job, nil
}

// join adds a suspended process to the job and lets it run.
func (m *members) join(handle uintptr) error {
	if err := windows.AssignProcessToJobObject(m.job, windows.Handle(handle)); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(handle); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (m *members) terminate() {
	// WithHandle fails once the command is reaped and its id may be another's.
	_ = m.command.WithHandle(func(uintptr) {
		_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(m.command.Pid))
	})
}

func (m *members) kill() {
	_ = windows.TerminateJobObject(m.job, 1)
	_ = m.command.Kill()
	_ = windows.CloseHandle(m.job)
}
