package report

import (
	"fmt"
	"os"
	"regexp"
	"runtime"

	"github.com/prometheus/procfs"
)

// describeMachine returns the platform and core count, with the CPU model and memory size if
// /proc has them.
func describeMachine() string {
	text := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return text
	}
	// The parser that procfs has for this file builds only on Linux.
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpus); match != nil {
		text += " of " + string(match[1])
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotal != nil {
		text += fmt.Sprintf(", %.0f GiB", float64(*memory.MemTotal)/(1<<20))
	}
	return text
}
