package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plaitlog/plait/bench/bare"
	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/plait"
	"github.com/plaitlog/plait/bench/report"
	"github.com/plaitlog/plait/bench/rows"
)

// progressInterval is the interval between progress lines during a trial.
const progressInterval = 15 * time.Second

type runner struct {
	options
	groups   []rows.Group
	peers    []Peer
	progress io.Writer

	tempDir   string
	factories map[string]load.ServerFactory
}

// job is a pending trial.
type job struct {
	row    rows.Row
	system string
}

func (r *runner) run(ctx context.Context, out io.Writer) (err error) {
	results := report.NewResults(r.scale)
	if r.baseline != "" {
		if err := results.Load(r.baseline); err != nil {
			return err
		}
	}
	var page report.Page
	if r.docs != "" {
		if page, err = report.OpenPage(r.docs); err != nil {
			return err
		}
	}
	if r.tempDir, err = os.MkdirTemp(r.dir, "plait-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.tempDir)) }()

	jobs := r.planJobs()
	if err := r.installSystems(ctx, jobs); err != nil {
		return err
	}
	err = r.runJobs(ctx, jobs, results)
	_, _ = io.WriteString(out, "\n"+results.RenderText(r.groups))
	if ctx.Err() != nil || r.docs == "" {
		return err
	}
	// The page lists a failed trial as failed, together with the other results.
	return errors.Join(err, page.Write(results))
}

// planJobs alternates the systems within each repeat, so that a temporary slowdown of the
// machine affects all of them.
func (r *runner) planJobs() []job {
	var jobs []job
	for _, g := range r.groups {
		for _, row := range g.Rows {
			var round []job
			for system := range strings.SplitSeq(r.systems, ",") {
				if row.RunsOn(system) {
					round = append(round, job{row, system})
				}
			}
			for _, path := range r.comparisonBinaries {
				round = append(round, job{row, formatComparisonName(path)})
			}
			jobs = append(jobs, slices.Repeat(round, r.repeats)...)
		}
	}
	return jobs
}

// installSystems builds or installs every system before measurement starts.
func (r *runner) installSystems(ctx context.Context, jobs []job) (err error) {
	r.factories = map[string]load.ServerFactory{rows.Limit: bare.NewServer}
	for _, path := range r.comparisonBinaries {
		name := formatComparisonName(path)
		config := plait.Config{Binary: path, Args: strings.Fields(r.args)}
		if r.profile != "" {
			config.ProfileDir = filepath.Join(r.profile, name)
		}
		r.factories[name] = plait.NewFactory(config)
	}
	for _, p := range append([]Peer{{Name: rows.Plait, Install: r.installPlait}}, r.peers...) {
		if !slices.ContainsFunc(jobs, func(j job) bool { return j.system == p.Name }) {
			continue
		}
		if r.factories[p.Name], err = p.Install(ctx, r.progress); err != nil {
			return fmt.Errorf("install %s: %w", p.Name, err)
		}
	}
	return nil
}

func (r *runner) installPlait(ctx context.Context, progress io.Writer) (load.ServerFactory, error) {
	config := plait.Config{Binary: r.binary, Args: strings.Fields(r.args), ProfileDir: r.profile}
	if r.urls != "" {
		config.URLs, config.Key = strings.Split(r.urls, ","), os.Getenv("PLAIT_KEY")
	} else if config.Binary == "" {
		_, _ = fmt.Fprintln(progress, "building plait")
		// Build in Plait's own module, with the dependency versions of a release.
		root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/plaitlog/plait").Output()
		if err != nil {
			return nil, fmt.Errorf("locate the source module; run from a clone, or set -binary: %w", err)
		}
		if config.Binary, err = filepath.Abs(filepath.Join(r.tempDir, "plait.exe")); err != nil {
			return nil, err
		}
		build := exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(string(root)), "-o", config.Binary, "./cmd/plait")
		build.Stderr = progress
		if err := build.Run(); err != nil {
			return nil, err
		}
	}
	return plait.NewFactory(config), nil
}

func (r *runner) runJobs(ctx context.Context, jobs []job, results *report.Results) error {
	runStart := time.Now().UTC()
	var failed []string
	for i, j := range jobs {
		label := fmt.Sprintf("[%d/%d] %-18s %-10s", i+1, len(jobs), j.row.Name, j.system)
		start := time.Now()
		result, err := r.runTrial(ctx, j, label)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		_, _ = fmt.Fprintf(r.progress, "%s %4.0f s  %s\n", label, time.Since(start).Seconds(), formatResult(j.row, result, err))
		if errors.Is(err, load.ErrUnsupported) {
			continue
		}
		if err != nil {
			failed = append(failed, j.row.Name+" on "+j.system)
		}
		results.Add(runStart, j.row, j.system, result, err)
		if r.json != "" {
			if err := results.Save(r.json); err != nil {
				return err
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(slices.Compact(failed), ", "))
	}
	return nil
}

func (r *runner) runTrial(ctx context.Context, j job, label string) (load.Result, error) {
	dir, err := os.MkdirTemp(r.tempDir, j.system)
	if err != nil {
		return load.Result{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("trial timed out after %s; see -timeout", r.timeout))
	progressDone := make(chan struct{})
	go func() {
		defer close(progressDone)
		for start := time.Now(); load.Sleep(ctx, progressInterval) == nil; {
			_, _ = fmt.Fprintf(r.progress, "%s %4.0f s  ...\n", label, time.Since(start).Seconds())
		}
	}()
	config := load.TrialConfig{ServerConfig: load.ServerConfig{Dir: dir, Label: j.row.Name, Params: j.row.Params}, WriterCount: j.row.WriterCount, Scale: r.scale}
	result, err := load.RunTrial(ctx, r.factories[j.system], config, j.row.Run)
	cancel()
	<-progressDone
	if err != nil && !errors.Is(err, load.ErrUnsupported) {
		r.printLogTails(dir)
	}
	return result, errors.Join(err, os.RemoveAll(dir))
}

// printLogTails prints the end of each server log in dir. Call it before dir is removed.
func (r *runner) printLogTails(dir string) {
	const tailBytes = 1500
	logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	for _, path := range logs {
		if text, _ := os.ReadFile(path); len(text) > 0 {
			_, _ = fmt.Fprintf(r.progress, "--- tail of %s\n%s", filepath.Base(path), text[max(0, len(text)-tailBytes):])
		}
	}
}

func formatResult(row rows.Row, result load.Result, err error) string {
	switch {
	case errors.Is(err, load.ErrUnsupported):
		return "skipped: " + err.Error()
	case err != nil:
		return "FAILED: " + err.Error()
	}
	text := report.FormatValue(result.Metrics[""], row.Unit)
	if result.Cost != (load.CPUCost{}) {
		text += " " + report.FormatCost(result.Cost.Server, result.Cost.Generator)
	}
	if result.Cost.Server > 0 {
		text += fmt.Sprintf("  idle %.0f%%, others %.0f%%", 100*result.IdleFraction, 100*result.OtherFraction)
	}
	return text
}
