package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

// CPUCost is CPU seconds per million operations. It is zero where /proc is unavailable: on
// systems other than Linux, and for remote servers.
type CPUCost struct {
	Server    float64
	Generator float64
}

// RunObserved runs f as the phase of the trial that an Observable server may profile.
func (t *Trial) RunObserved(ctx context.Context, f func() error) error {
	observable, ok := t.Server.(Observable)
	if !ok {
		return f()
	}
	stop, err := observable.StartObserving(ctx)
	if err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return stop()
}

// MeasureRate runs f through RunObserved, and returns its count per second. The CPU time used
// during f becomes the trial's CPUCost.
func (t *Trial) MeasureRate(ctx context.Context, f func() (count int, err error)) (rate float64, err error) {
	runtime.GC()
	err = t.RunObserved(ctx, func() error {
		servers, self := t.Server.PIDs(), []int{os.Getpid()}
		serverCPU, generatorCPU, idle, start := readCPUSeconds(servers), readCPUSeconds(self), readIdleSeconds(), time.Now()
		count, err := f()
		if err != nil {
			return err
		}
		if count == 0 {
			return errors.New("no operations completed during measurement")
		}
		elapsedSeconds, millions := time.Since(start).Seconds(), float64(count)/1e6
		serverCPU, generatorCPU, idle = readCPUSeconds(servers)-serverCPU, readCPUSeconds(self)-generatorCPU, readIdleSeconds()-idle
		rate, t.result.Cost = float64(count)/elapsedSeconds, CPUCost{Server: serverCPU / millions, Generator: generatorCPU / millions}
		if coreSeconds := elapsedSeconds * float64(runtime.NumCPU()); serverCPU > 0 {
			t.result.IdleFraction, t.result.OtherFraction = idle/coreSeconds, max(0, 1-(idle+serverCPU+generatorCPU)/coreSeconds)
		}
		return nil
	})
	return rate, err
}

// ReadResidentBytes returns the total resident memory of the server's processes.
func (t *Trial) ReadResidentBytes() (int, error) {
	total := 0
	for _, stat := range readProcessStats(t.Server.PIDs()) {
		total += stat.ResidentMemory()
	}
	if total == 0 {
		return 0, fmt.Errorf("%w: memory is read from /proc of local servers", ErrUnsupported)
	}
	return total, nil
}

// readIdleSeconds returns the cumulative idle and iowait time of all cores.
func readIdleSeconds() float64 {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	stat, _ := proc.Stat()
	return stat.CPUTotal.Idle + stat.CPUTotal.Iowait
}

func readCPUSeconds(pids []int) float64 {
	total := 0.0
	for _, stat := range readProcessStats(pids) {
		total += stat.CPUTime()
	}
	return total
}

// readProcessStats omits processes that are absent from /proc.
func readProcessStats(pids []int) []procfs.ProcStat {
	var stats []procfs.ProcStat
	for _, pid := range pids {
		if proc, err := procfs.NewProc(pid); err == nil {
			if stat, err := proc.Stat(); err == nil {
				stats = append(stats, stat)
			}
		}
	}
	return stats
}
