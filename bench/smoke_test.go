package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/bench/bare"
	"github.com/plaitlog/plait/bench/cli"
	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestMain(m *testing.M) {
	bare.ServeIfRequested()
	m.Run()
}

func TestShortRunOnLocalClusterWritesPageAndChart(t *testing.T) {
	dir := t.TempDir()
	page := filepath.Join(dir, "page.md")
	if err := os.WriteFile(page, []byte("above\n<!-- bench:begin -->\nstale\n<!-- bench:end -->\nbelow\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"-rows", "fanout,single", "-scale", "0.03", "-binary", clustertest.GetBinary(t), "-dir", dir, "-docs", page, "-profile", dir}
	if err := cli.Run(t.Context(), args, t.Output(), t.Output()); err != nil {
		t.Fatal(err)
	}
	readFile := func(name string) []byte {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || len(text) == 0 {
			t.Fatalf("%s is empty or missing: %v", name, err)
		}
		return text
	}

	text := string(readFile("page.md"))
	if !strings.HasPrefix(text, "above\n") || !strings.HasSuffix(text, "below\n") || strings.Contains(text, "stale") {
		t.Errorf("the page must change between its markers, and only there:\n%s", text)
	}
	for _, row := range []string{"fanout", "single"} {
		if !regexp.MustCompile("`" + row + "`\\)( \\| [0-9.]+[kM]?/s[^|]*){2}").MatchString(text) {
			t.Errorf("no rates of Plait and the limit for %s:\n%s", row, text)
		}
	}
	var chart struct {
		Bars []struct{} `xml:"g>rect"`
	}
	if err := xml.Unmarshal(readFile("page.svg"), &chart); err != nil || len(chart.Bars) != 4 {
		t.Errorf("the chart has %d bars, expected 4: %v", len(chart.Bars), err)
	}
	readFile("fanout-leader.cpu.prof")
}

func TestCompareAlternatesExecutablesAndReportsEachInItsOwnColumn(t *testing.T) {
	binary := clustertest.GetBinary(t)
	column := "plait@" + filepath.Base(binary)
	args := []string{"-rows", "lone", "-systems", "plait", "-scale", "0.03", "-repeats", "2", "-binary", binary, "-compare", binary, "-dir", t.TempDir()}
	var out, progress strings.Builder
	if err := cli.Run(t.Context(), args, &out, &progress); err != nil {
		t.Fatalf("%v\n%s", err, &progress)
	}
	var order []string
	for _, match := range regexp.MustCompile(`(?m)^\[\d/4\] lone +(\S+) +\d+ s  \d`).FindAllStringSubmatch(progress.String(), -1) {
		order = append(order, match[1])
	}
	if expected := []string{"plait", column, "plait", column}; !slices.Equal(order, expected) {
		t.Errorf("trial order is %v, expected %v:\n%s", order, expected, &progress)
	}
	if !regexp.MustCompile(`core +plait +` + regexp.QuoteMeta(column) + ` +Target.*\nlone( +[0-9.]+ m?s( \(.*?\))?){2}`).MatchString(out.String()) {
		t.Errorf("expected a result in the columns plait and %s:\n%s", column, &out)
	}
	if err := cli.Run(t.Context(), append(args, "-compare", binary), &out, &progress); err == nil || !strings.Contains(err.Error(), "duplicate column") {
		t.Errorf("got error %v for a repeated executable, expected a duplicate column error", err)
	}
}
