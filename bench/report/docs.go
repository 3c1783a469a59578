package report

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plaitlog/plait/bench/rows"
)

const (
	beginMarker = "<!-- bench:begin -->\n"
	endMarker   = "<!-- bench:end -->\n"
)

// Page is a Markdown file with a marker-delimited section for the results.
type Page struct{ path, before, after string }

// OpenPage reads the page, so that missing markers are detected before a long run.
func OpenPage(path string) (Page, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Page{}, err
	}
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return Page{}, fmt.Errorf("%s must contain the line %q followed later by the line %q", path, beginMarker, endMarker)
	}
	return Page{path, before, after}, nil
}

// Write replaces the text between the markers, and writes the chart to the page's directory.
func (p Page) Write(r *Results) error {
	groups := rows.Groups()
	chartPath := strings.TrimSuffix(p.path, filepath.Ext(p.path)) + ".svg"
	if err := writeFile(chartPath, r.renderChart(groups[0])); err != nil {
		return err
	}
	text := fmt.Sprintf("![The side-by-side figures as bars](%s)\n\n%s\n\n%s\n", filepath.Base(chartPath), r.describeRuns(), legend)
	for _, g := range groups {
		if table := r.renderMarkdown(g); table != "" {
			text += "\n### " + g.Title + "\n\n" + table
		}
	}
	if losses := r.listLosses(groups); losses != "" {
		text += "\n### Rows that Plait loses\n\n" + losses
	}
	return writeFile(p.path, []byte(p.before+beginMarker+text+endMarker+p.after))
}

func (r *Results) describeRuns() string {
	runs, repeats := map[time.Time]bool{}, map[int]bool{}
	for _, measurements := range r.Metrics {
		for _, measurement := range measurements {
			runs[measurement.RunStart.UTC()], repeats[len(measurement.Samples)] = true, true
		}
	}
	if len(runs) == 0 {
		return "Nothing has been measured."
	}
	counts := slices.Sorted(maps.Keys(repeats))
	trials := fmt.Sprint(max(counts[0], 1))
	if maxCount := counts[len(counts)-1]; maxCount > max(counts[0], 1) {
		trials += fmt.Sprint(" to ", maxCount)
	}
	last := slices.MaxFunc(slices.Collect(maps.Keys(runs)), time.Time.Compare)
	text := fmt.Sprintf("Measured on %s (%s). Runs: %d. Trials for each median: %s.", last.Format(time.DateOnly), r.Machine, len(runs), trials)
	if r.Scale != 1 {
		text += fmt.Sprintf(" Every workload was scaled by %v.", r.Scale)
	}
	var versions []string
	for _, system := range r.listSystems() {
		if version := r.Versions[system]; version != "" {
			versions = append(versions, "`"+system+"` is "+version)
		}
	}
	return text + "\n" + strings.Join(versions, "; ") + "."
}

// listLosses lists the metrics on which a peer outperforms Plait.
func (r *Results) listLosses(groups []rows.Group) string {
	var text strings.Builder
	for _, g := range groups {
		metrics, systems := r.listMeasured(g)
		for _, m := range metrics {
			plaitValue, measured := r.getMedian(m.Name, rows.Plait)
			var winners []string
			for _, system := range systems {
				peerValue, ok := r.getMedian(m.Name, system)
				ratio := peerValue / plaitValue
				if !m.Unit.IsHigherBetter() {
					ratio = plaitValue / peerValue
				}
				if measured && ok && system != rows.Limit && !IsComparisonBuild(system) && ratio > 1 {
					winners = append(winners, system+" by "+formatSignificant(ratio, 3)+"x")
				}
			}
			if len(winners) > 0 {
				fmt.Fprintf(&text, "- `%s`: to %s.\n", m.Name, strings.Join(winners, ", "))
			}
		}
	}
	return text.String()
}
