package node

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may end a timed wait.
const timerSlack = time.Millisecond

// raiseTimerSlack executes this program again, in the same process, with timerSlack. It returns if that is set or impossible.
//
// After each sync the runtime's monitor thread polls every 20 µs, which costs a fifth of a commit's CPU time.
// That thread starts before main, and only an exec passes the setting on to it.
func raiseTimerSlack() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	isRaised := func() bool {
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		return time.Duration(slack) >= timerSlack
	}
	path, err := os.Executable()
	if err == nil && !isRaised() && unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0) == nil && isRaised() {
		_ = syscall.Exec(path, os.Args, os.Environ())
	}
}
