// Package cli implements the command line shared by bench and bench/peers.
package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/plaitlog/plait/bench/bare"
	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/report"
	"github.com/plaitlog/plait/bench/rows"
)

// Peer is a system under test that may need installation.
type Peer struct {
	Name    string
	Install func(ctx context.Context, progress io.Writer) (load.ServerFactory, error)
}

type options struct {
	rows, systems           string
	list                    bool
	repeats                 int
	scale                   float64
	timeout                 time.Duration
	binary, args, urls, dir string
	profile                 string
	comparisonBinaries      []string
	baseline, json, docs    string
}

// Main runs the benchmark on Plait, the bare server and peers, and exits with status 1 on
// failure.
func Main(peers ...Peer) {
	bare.ServeIfRequested()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Run(ctx, os.Args[1:], os.Stdout, os.Stderr, peers...)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// Run prints the results to out. It returns an error if any trial failed, for example by
// losing, duplicating or reordering a record. A missed target is not an error.
func Run(ctx context.Context, args []string, out, progress io.Writer, peers ...Peer) error {
	available := []string{rows.Plait}
	for _, p := range peers {
		available = append(available, p.Name)
	}
	available = append(available, rows.Limit)

	o, err := parseOptions(args, available, progress)
	if err != nil {
		return err
	}
	if o.list {
		_, err := io.WriteString(out, formatCatalog())
		return err
	}
	groups, err := rows.SelectGroups(strings.Split(o.rows, ","))
	if err != nil {
		return err
	}
	r := &runner{options: o, groups: groups, peers: peers, progress: progress}
	return r.run(ctx, out)
}

func parseOptions(args, available []string, usage io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.StringVar(&o.rows, "rows", "core", "comma-separated rows and groups to run, or all, or none")
	flags.StringVar(&o.systems, "systems", "", "systems to run (default "+strings.Join(available, ",")+"; with -url, plait)")
	flags.BoolVar(&o.list, "list", false, "list the groups and rows")
	flags.IntVar(&o.repeats, "repeats", 1, "trials of each row; the table shows the median")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies record counts and durations, for a shorter or longer run")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "the timeout of one trial")
	flags.StringVar(&o.binary, "binary", "", "the plait executable (default: build this tree)")
	flags.Func("compare", "another plait `executable`, measured in its own column; repeatable", o.addComparisonBinary)
	flags.StringVar(&o.args, "args", "", "additional space-separated flags for each plait node")
	flags.StringVar(&o.urls, "url", "", "measure the running cluster at these URLs, with the admin key in PLAIT_KEY; the records written stay in it")
	flags.StringVar(&o.dir, "dir", os.TempDir(), "the parent of the servers' data directories; it should be on a physical disk")
	flags.StringVar(&o.profile, "profile", "", "the output directory for each plait node's CPU and heap profile of each row")
	flags.StringVar(&o.baseline, "baseline", "", "an earlier -json file that supplies the results that this run does not measure")
	flags.StringVar(&o.json, "json", "", "write the results to this file")
	flags.StringVar(&o.docs, "docs", "", "rewrite the results in this Markdown page, and the chart beside it")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; select rows with -rows", flags.Arg(0))
	case o.repeats < 1 || !(o.scale > 0):
		return o, errors.New("-repeats and -scale must be above 0")
	case o.urls != "" && os.Getenv("PLAIT_KEY") == "":
		return o, errors.New("-url needs an admin key in PLAIT_KEY")
	case o.urls != "":
		o.systems = cmp.Or(o.systems, rows.Plait)
	}
	o.systems = cmp.Or(o.systems, strings.Join(available, ","))
	for name := range strings.SplitSeq(o.systems, ",") {
		if !slices.Contains(available, name) {
			return o, fmt.Errorf("unknown system %q, expected one of %s; run bench/peers for the peers", name, strings.Join(available, ", "))
		}
	}
	return o, nil
}

func (o *options) addComparisonBinary(path string) error {
	if _, err := exec.LookPath(path); err != nil {
		return err
	}
	name := formatComparisonName(path)
	if slices.ContainsFunc(o.comparisonBinaries, func(other string) bool { return formatComparisonName(other) == name }) {
		return fmt.Errorf("duplicate column %s: the executables need distinct file names", name)
	}
	o.comparisonBinaries = append(o.comparisonBinaries, path)
	return nil
}

func formatComparisonName(path string) string { return report.ComparisonPrefix + filepath.Base(path) }

func formatCatalog() string {
	var text strings.Builder
	for _, g := range rows.Groups() {
		fmt.Fprintf(&text, "%s: %s\n", g.Name, g.Title)
		for _, row := range g.Rows {
			fmt.Fprintf(&text, "  %-20s %s\n", row.Name, row.Title)
			for _, metric := range row.ExtraMetrics {
				fmt.Fprintf(&text, "  %-20s + %s\n", "", metric.Title)
			}
		}
	}
	return text.String()
}
