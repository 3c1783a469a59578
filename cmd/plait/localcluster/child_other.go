//go:build !linux

package localcluster

import "syscall"

// getChildAttributes leaves a child in this process group, so that Ctrl-C ends it
// even if the caller does not.
func getChildAttributes() *syscall.SysProcAttr { return nil }
