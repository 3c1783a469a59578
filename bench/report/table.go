package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/plaitlog/plait/bench/rows"
)

// FormatValue formats value with three significant digits and a scaled unit.
func FormatValue(value float64, unit rows.Unit) string {
	type step struct {
		size   float64
		suffix string
	}
	steps := map[rows.Unit][]step{
		rows.PerSecond:    {{1e6, "M/s"}, {1e3, "k/s"}, {1, "/s"}},
		rows.BytesPerSec:  {{1e6, " MB/s"}},
		rows.Milliseconds: {{1e3, " s"}, {1, " ms"}},
		rows.Bytes:        {{1e6, " MB"}, {1 << 10, " KiB"}},
	}[unit]
	for len(steps) > 1 && value < steps[0].size {
		steps = steps[1:]
	}
	return formatSignificant(value/steps[0].size, 3) + steps[0].suffix
}

// formatSignificant rounds to n significant digits, without an exponent.
func formatSignificant(value float64, n int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', n, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// FormatCost formats CPU seconds per million operations. Zero means not measured, or less than
// one clock tick.
func FormatCost(server, generator float64) string {
	format := func(cost float64) string {
		if cost == 0 {
			return "?"
		}
		return formatSignificant(cost, 2)
	}
	return "(" + format(server) + " + " + format(generator) + ")"
}

const legend = "In brackets: CPU seconds per million, of the servers + of the load generator. " +
	"Met is 1.00 or more where Plait reaches the target."

// RenderText renders the groups' tables for a terminal.
func (r *Results) RenderText(groups []rows.Group) string {
	var text strings.Builder
	for _, g := range groups {
		columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		for _, line := range r.buildTable(g, func(m rows.Metric) string { return m.Name }, " ") {
			_, _ = fmt.Fprintln(columns, strings.Join(line, "\t"))
		}
		_ = columns.Flush()
		text.WriteString("\n")
	}
	return text.String() + legend + "\n"
}

func (r *Results) renderMarkdown(g rows.Group) string {
	cells := r.buildTable(g, func(m rows.Metric) string { return m.Title + " (`" + m.Name + "`)" }, "<br>")
	if len(cells) == 0 {
		return ""
	}
	cells[0][0] = "Row"
	alignments := slices.Repeat([]string{"--:"}, len(cells[0]))
	alignments[0], alignments[len(alignments)-2] = "---", "---"
	var text strings.Builder
	for _, line := range slices.Insert(cells, 1, alignments) {
		text.WriteString("| " + strings.Join(line, " | ") + " |\n")
	}
	return text.String()
}

// listMeasured returns the metrics of g that have results, and the systems measured for them.
func (r *Results) listMeasured(g rows.Group) (metrics []rows.Metric, systems []string) {
	for _, row := range g.Rows {
		metrics = append(metrics, row.Metrics()...)
	}
	metrics = slices.DeleteFunc(metrics, func(m rows.Metric) bool { return len(r.Metrics[m.Name]) == 0 })
	for _, system := range r.listSystems() {
		if slices.ContainsFunc(metrics, func(m rows.Metric) bool { return r.Metrics[m.Name][system] != nil }) {
			systems = append(systems, system)
		}
	}
	return metrics, systems
}

// buildTable returns a header and a line for each metric. separator joins the parts of one
// cell.
func (r *Results) buildTable(g rows.Group, label func(rows.Metric) string, separator string) [][]string {
	metrics, systems := r.listMeasured(g)
	if len(metrics) == 0 {
		return nil
	}
	cells := [][]string{slices.Concat([]string{g.Name}, systems, []string{"Target", "Met"})}
	for _, m := range metrics {
		line := []string{label(m)}
		for _, system := range systems {
			line = append(line, formatCell(r.Metrics[m.Name][system], m.Unit, separator))
		}
		var targets, ratios []string
		for _, target := range m.Targets {
			ratio := "?"
			if value, ok := r.computeTargetRatio(m, target); ok {
				// Round down, so that a value just below the target is not shown as 1.00.
				ratio = fmt.Sprintf("%.2f", float64(int(value*100))/100)
			}
			targets, ratios = append(targets, formatTarget(target, m.Unit)), append(ratios, ratio)
		}
		cells = append(cells, append(line, strings.Join(targets, ","+separator), strings.Join(ratios, ","+separator)))
	}
	return cells
}

func formatCell(measurement *Measurement, unit rows.Unit, separator string) string {
	switch {
	case measurement == nil:
		return "-"
	case measurement.Error != "":
		return "failed"
	case len(measurement.ServerCPU) == 0:
		return FormatValue(measurement.Median, unit)
	}
	return FormatValue(measurement.Median, unit) + separator + FormatCost(computeMedian(measurement.ServerCPU), computeMedian(measurement.GeneratorCPU))
}

func formatTarget(t rows.Target, unit rows.Unit) string {
	bound := "≤ "
	if unit.IsHigherBetter() {
		bound = "≥ "
	}
	if t.System == "" && t.Metric == "" {
		return bound + FormatValue(t.Factor, unit)
	}
	text := bound + formatSignificant(t.Factor, 2) + "x " + strings.TrimSpace(t.System+" "+t.Metric)
	if t.PayloadRatio > 1 {
		text += " in bytes"
	}
	return text
}
