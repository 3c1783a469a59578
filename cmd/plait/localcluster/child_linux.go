package localcluster

import "syscall"

// getChildAttributes kills a child when this process exits. Its own process group shields it
// from a terminal's Ctrl-C, so that the caller decides the order of shutdown.
func getChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
