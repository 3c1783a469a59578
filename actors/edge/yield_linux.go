package edge

import "syscall"

// yieldCore lets the kernel run another thread that waits for this core. With none it returns at once.
func yieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
