//go:build unix

package localcluster

import (
	"os"
	"syscall"
)

var terminateSignal, pauseSignal, resumeSignal os.Signal = syscall.SIGTERM, syscall.SIGSTOP, syscall.SIGCONT
