// Package report stores the benchmark's results, and renders them as tables and a chart.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/rows"
)

// Results holds the measurements of one or more runs.
type Results struct {
	Machine  string                             `json:"machine"`
	Scale    float64                            `json:"scale"`
	Versions map[string]string                  `json:"versions"` // by system
	Metrics  map[string]map[string]*Measurement `json:"figures"`  // by metric, then system
}

// Measurement is one metric of one system, with a sample for each repeat.
type Measurement struct {
	RunStart     time.Time `json:"run"` // the start time of the run that measured it
	Median       float64   `json:"median"`
	Samples      []float64 `json:"samples"`
	ServerCPU    []float64 `json:"server_cpu_s_per_million,omitempty"`
	GeneratorCPU []float64 `json:"load_cpu_s_per_million,omitempty"`
	Error        string    `json:"error,omitempty"` // from any repeat; it invalidates the samples
}

// ComparisonPrefix starts the system name of each Plait executable given with -compare.
const ComparisonPrefix = rows.Plait + "@"

// IsComparisonBuild reports whether system is a Plait executable given with -compare.
func IsComparisonBuild(system string) bool { return strings.HasPrefix(system, ComparisonPrefix) }

// NewResults returns empty results.
func NewResults(scale float64) *Results {
	return &Results{Machine: describeMachine(), Scale: scale, Versions: map[string]string{}, Metrics: map[string]map[string]*Measurement{}}
}

// Load reads the results of an earlier run as a baseline. New measurements replace them.
func (r *Results) Load(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	baseline := NewResults(0)
	if err := json.Unmarshal(text, baseline); err != nil || baseline.Metrics == nil || baseline.Versions == nil {
		return fmt.Errorf("%s was not written by -json: %w", path, cmp.Or(err, os.ErrInvalid))
	}
	if baseline.Scale != r.Scale || baseline.Machine != r.Machine {
		return fmt.Errorf("%s is from %q at scale %v, which cannot be compared with %q at scale %v",
			path, baseline.Machine, baseline.Scale, r.Machine, r.Scale)
	}
	*r = *baseline
	return nil
}

// Save writes the results as JSON.
func (r *Results) Save(path string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return writeFile(path, append(text, '\n'))
}

// Add records one trial of the run that started at runStart.
func (r *Results) Add(runStart time.Time, row rows.Row, system string, result load.Result, trialErr error) {
	for i, m := range row.Metrics() {
		if r.Metrics[m.Name] == nil {
			r.Metrics[m.Name] = map[string]*Measurement{}
		}
		measurement := r.Metrics[m.Name][system]
		if measurement == nil || !measurement.RunStart.Equal(runStart) {
			measurement = &Measurement{RunStart: runStart}
			r.Metrics[m.Name][system] = measurement
		}
		if trialErr != nil {
			measurement.Error = trialErr.Error()
			continue
		}
		r.Versions[system] = result.Version
		value := result.Metrics[m.Name]
		if i == 0 {
			value = result.Metrics[""]
			if result.Cost != (load.CPUCost{}) {
				measurement.ServerCPU = append(measurement.ServerCPU, result.Cost.Server)
				measurement.GeneratorCPU = append(measurement.GeneratorCPU, result.Cost.Generator)
			}
		}
		measurement.Samples = append(measurement.Samples, value)
		measurement.Median = computeMedian(measurement.Samples)
	}
}

// getMedian returns a metric's median, and false if it was not measured or any repeat failed.
func (r *Results) getMedian(metric, system string) (float64, bool) {
	measurement := r.Metrics[metric][system]
	if measurement == nil || measurement.Error != "" {
		return 0, false
	}
	return measurement.Median, true
}

// computeTargetRatio returns 1 if Plait exactly meets target, and more if it exceeds it.
func (r *Results) computeTargetRatio(m rows.Metric, target rows.Target) (float64, bool) {
	actual, ok := r.getMedian(m.Name, rows.Plait)
	threshold := target.Factor / max(target.PayloadRatio, 1)
	if target.System != "" || target.Metric != "" {
		base, known := r.getMedian(cmp.Or(target.Metric, m.Name), cmp.Or(target.System, rows.Plait))
		threshold, ok = threshold*base, ok && known
	}
	if !ok || actual <= 0 || threshold <= 0 {
		return 0, false
	}
	if m.Unit.IsHigherBetter() {
		return actual / threshold, true
	}
	return threshold / actual, true
}

// listSystems returns the column order: Plait, its comparison builds, then the other systems.
func (r *Results) listSystems() []string {
	var builds []string
	for _, measurements := range r.Metrics {
		for system := range measurements {
			if IsComparisonBuild(system) {
				builds = append(builds, system)
			}
		}
	}
	slices.Sort(builds)
	return slices.Concat(rows.Systems[:1], slices.Compact(builds), rows.Systems[1:])
}

func computeMedian(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func writeFile(path string, text []byte) error {
	return os.WriteFile(path, text, 0o644)
}
