package probe

import (
	"strconv"
	"strings"
)

// GetMetrics scrapes /metrics and returns the value of each series, keyed by its name and labels.
func (c Client) GetMetrics() map[string]float64 {
	c.T.Helper()
	series := map[string]float64{}
	for line := range strings.Lines(c.Get("/metrics").ExpectOK().Raw) {
		if line[0] == '#' {
			continue
		}
		name, text, _ := strings.CutLast(strings.TrimSpace(line), " ")
		value, err := strconv.ParseFloat(text, 64)
		RequireNoError(c.T, err)
		series[name] = value
	}
	return series
}
