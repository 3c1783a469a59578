package report

import (
	"bytes"
	"fmt"
	"html"

	"github.com/plaitlog/plait/bench/rows"
)

// The chart is a two-column grid of panels. Sizes are in pixels.
const (
	panelWidth        = 460
	panelHeaderHeight = 48
	barSpacing        = 19
	labelWidth        = 92
	maxBarWidth       = 280
)

// renderChart draws a panel for each metric, each with its own linear scale from zero.
func (r *Results) renderChart(g rows.Group) []byte {
	metrics, systems := r.listMeasured(g)
	panelHeight := panelHeaderHeight + barSpacing*len(systems)
	width, height := 2*panelWidth, (len(metrics)+1)/2*panelHeight+12

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">`+"\n", width, height)
	fmt.Fprintf(&svg, "<title>%s</title>\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n", html.EscapeString(g.Title))
	for i, m := range metrics {
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)">`+"\n", i%2*panelWidth+12, i/2*panelHeight)
		r.drawPanel(&svg, m, systems)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func (r *Results) drawPanel(svg *bytes.Buffer, m rows.Metric, systems []string) {
	direction := "less is better"
	if m.Unit.IsHigherBetter() {
		direction = "more is better"
	}
	fmt.Fprintf(svg, `<text y="24" font-weight="600">%s</text><text y="39" font-size="11" fill="#59636e">%s</text>`+"\n",
		html.EscapeString(m.Title), direction)
	maxValue := 0.0
	for _, system := range systems {
		value, _ := r.getMedian(m.Name, system)
		maxValue = max(maxValue, value)
	}
	y := panelHeaderHeight - 2
	for _, system := range systems {
		value, ok := r.getMedian(m.Name, system)
		if !ok || value <= 0 {
			continue
		}
		style := `fill="#9aa4af"`
		switch system {
		case rows.Plait:
			style = `fill="#0969da"`
		case rows.Limit:
			style = `fill="none" stroke="#9aa4af" stroke-dasharray="3 2"`
		}
		length := max(1, value/maxValue*maxBarWidth)
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y+11, system)
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="14" %s/>`, labelWidth, y, length, style)
		fmt.Fprintf(svg, `<text x="%.1f" y="%d">%s</text>`+"\n", labelWidth+length+6, y+11, FormatValue(value, m.Unit))
		y += barSpacing
	}
}
