package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxParallelism limits the concurrent calls of RunParallel, which sets up slots and streams.
const maxParallelism = 64

// TrialConfig describes one trial.
type TrialConfig struct {
	ServerConfig
	WriterCount int
	Scale       float64 // multiplies record counts and durations
}

// Result holds a trial's measurements.
type Result struct {
	Version string
	Metrics map[string]float64 // the row's primary metric has the name ""
	Cost    CPUCost
	// The fractions of the machine's CPU time during measurement that were idle, and that kernel
	// threads, other processes or other virtual machines used.
	IdleFraction, OtherFraction float64
}

// Trial is one run of one workload on a newly started server. Only the workload's goroutine
// may call its methods, unless a method documents otherwise.
type Trial struct {
	Server Server
	Params Params

	scale             float64
	writers           *writerPool
	readers           []*Reader
	subscriptionCount int // also the next Subscription.Client
	readerGroup       sync.WaitGroup
	cancel            context.CancelCauseFunc
	result            Result
}

// Workload generates a trial's load and reports its metrics.
type Workload func(context.Context, *Trial) error

// errTrialComplete is the cancellation cause that stops the readers of a successful trial.
var errTrialComplete = errors.New("trial complete")

// RunTrial starts the system, runs the workload, waits until every open reader has
// all of its records, and stops the system.
func RunTrial(ctx context.Context, newServer ServerFactory, config TrialConfig, workload Workload) (_ Result, err error) {
	if config.WriterCount > maxWriters || config.Params.GroupCount > 1<<groupBits {
		return Result{}, fmt.Errorf("a stamp encodes at most %d writers and %d groups", maxWriters, 1<<groupBits)
	}
	params := &config.Params
	params.PayloadBytes = cmp.Or(params.PayloadBytes, DefaultPayloadBytes)
	params.AgentCount, params.GroupCount = cmp.Or(params.AgentCount, 8), cmp.Or(params.GroupCount, 1)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	server := newServer()
	defer func() { err = errors.Join(err, server.Close()) }()
	if err := server.Start(ctx, config.ServerConfig); err != nil {
		return Result{}, fmt.Errorf("start: %w", err)
	}

	t := &Trial{Server: server, Params: *params, scale: config.Scale, writers: newWriterPool(config.WriterCount, *params, cancel), cancel: cancel}
	t.result = Result{Version: server.Version(), Metrics: map[string]float64{}}
	cancel(cmp.Or(t.runWorkload(ctx, workload), errTrialComplete))
	t.readerGroup.Wait()
	// The cause is the first failure; later errors come from connections that it closed.
	if cause := context.Cause(ctx); !errors.Is(cause, errTrialComplete) {
		return Result{}, cause
	}
	for _, r := range t.readers {
		if err := r.checker.checkComplete(t.writers.countAcked(r.checker.group)); err != nil {
			return Result{}, err
		}
	}
	return t.result, nil
}

func (t *Trial) runWorkload(ctx context.Context, workload Workload) error {
	if err := t.ConnectWriters(ctx); err != nil {
		return err
	}
	if err := workload(ctx, t); err != nil {
		return err
	}
	return t.WaitForReaders(ctx)
}

// ReportMetric records a metric. The row's primary metric has the name "".
func (t *Trial) ReportMetric(name string, value float64) { t.result.Metrics[name] = value }

// ScaleCount multiplies a record count by the trial's scale, with a minimum of 1.
func (t *Trial) ScaleCount(n int) int { return max(1, int(float64(n)*t.scale)) }

// ScaleDuration multiplies d by the trial's scale.
func (t *Trial) ScaleDuration(d time.Duration) time.Duration {
	return time.Duration(float64(d) * t.scale)
}

// RunParallel calls f concurrently for 0 to n-1, and stops at the first error.
func RunParallel(n int, f func(i int) error) error {
	group, groupCtx := errgroup.WithContext(context.Background())
	group.SetLimit(maxParallelism)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}

// Sleep waits for d or until the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Retry calls f until it succeeds, for up to 30 s.
func Retry(ctx context.Context, f func() error) error {
	deadline := time.Now().Add(stallTimeout)
	for {
		err := f()
		if err == nil || time.Now().After(deadline) || Sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}

// QuantileMS returns the q-quantile of samples in milliseconds. It sorts samples in place.
func QuantileMS(samples []time.Duration, q float64) float64 {
	slices.Sort(samples)
	return samples[int(q*float64(len(samples)-1))].Seconds() * 1000
}
