// Package rows defines the benchmark's workloads, their metrics and each metric's targets.
package rows

import (
	"fmt"
	"slices"

	"github.com/plaitlog/plait/bench/load"
)

// Names of the systems under test.
const (
	Plait      = "plait"
	NATSFsync  = "nats-fsync"
	NATSLazy   = "nats-lazy"
	Redis      = "redis"
	Centrifugo = "centrifugo"
	Limit      = "limit"
)

// Systems lists the system names in column order.
var Systems = []string{Plait, NATSFsync, NATSLazy, Redis, Centrifugo, Limit}

// Unit is a metric's unit of measurement.
type Unit string

// Higher is better for the rates, and lower for the other units.
const (
	PerSecond    Unit = "/s"
	BytesPerSec  Unit = "B/s"
	Milliseconds Unit = "ms"
	Bytes        Unit = "B"
)

// IsHigherBetter reports whether u is a rate.
func (u Unit) IsHigherBetter() bool { return u == PerSecond || u == BytesPerSec }

// Target is a bound on Plait's metric: Factor times another metric of the same run, or the
// absolute value Factor if System and Metric are both empty.
type Target struct {
	Factor float64
	System string // default: Plait
	Metric string // default: the same metric
	// PayloadRatio, if above 1, is this row's payload size divided by that of the other metric.
	// The bound then applies to bytes instead of records.
	PayloadRatio float64
}

// Metric is one line of the results table.
type Metric struct {
	Name    string
	Title   string
	Unit    Unit
	Targets []Target
}

// Row is a workload and the metrics that one trial of it reports.
type Row struct {
	Metric
	ExtraMetrics []Metric // reported under their names
	Peers        []string // the systems that run it besides Plait
	Params       load.Params
	WriterCount  int
	Run          load.Workload
}

// Metrics returns the primary metric followed by ExtraMetrics.
func (r Row) Metrics() []Metric { return append([]Metric{r.Metric}, r.ExtraMetrics...) }

// RunsOn reports whether the row applies to system.
func (r Row) RunsOn(system string) bool { return system == Plait || slices.Contains(r.Peers, system) }

// Group is a set of related rows.
type Group struct {
	Name  string
	Title string
	Rows  []Row
}

// Groups returns all groups. The first is the default.
func Groups() []Group {
	return []Group{
		{"core", "Side by side", buildCoreRows()},
		{"general", "Other sizes and spreads", buildGeneralRows()},
		{"views", "Keys, parties and selections", buildViewRows()},
		{"neighbors", "Beside one key's heaviest requests", buildNeighborRows()},
		{"keys", "Reads by key", buildKeyRows()},
		{"aged", "With 20 million records stored", buildAgedRows()},
		{"scale", "At ten times the size", buildScaleRows()},
	}
}

// SelectGroups returns the rows that match names: row names, group names, "all" or "none".
func SelectGroups(names []string) ([]Group, error) {
	known := []string{"all", "none"}
	var groups []Group
	for _, g := range Groups() {
		known = append(known, g.Name)
		isGroupSelected := slices.Contains(names, "all") || slices.Contains(names, g.Name)
		g.Rows = slices.DeleteFunc(g.Rows, func(r Row) bool {
			known = append(known, r.Name)
			return !isGroupSelected && !slices.Contains(names, r.Name)
		})
		if len(g.Rows) > 0 {
			groups = append(groups, g)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown row or group %q; see -list", name)
		}
	}
	return groups, nil
}

func newMetric(name, title string, unit Unit, targets ...Target) Metric {
	return Metric{Name: name, Title: title, Unit: unit, Targets: targets}
}

func newPeerTarget(factor float64, system string) Target {
	return Target{Factor: factor, System: system}
}

func newRelativeTarget(factor float64, metric string) Target {
	return Target{Factor: factor, Metric: metric}
}
