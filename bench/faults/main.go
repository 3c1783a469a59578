//go:build linux

// Faults runs real Plait clusters under load, injects faults into them, and checks
// the history against docs/guarantees.md. It exits with 1 if any guarantee is violated.
//
// A seed determines the faults, their order and their duration, but not the
// timing of the processes. Network and disk faults need root.
package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

type flags struct {
	Seed     uint64        `default:"1" help:"The first seed."`
	Seeds    uint64        `default:"1" help:"The number of seeds to run, each on a new cluster."`
	Faults   int           `default:"25" help:"Faults for each seed."`
	Parallel int           `default:"1" help:"The number of seeds that run concurrently."`
	Nodes    int           `default:"3" enum:"1,3,5" help:"Voters: 1, 3 or 5. A single node gets only the faults that it is guaranteed to tolerate."`
	Pace     time.Duration `default:"100ms" help:"The mean delay between one client's requests."`
	Only     []string      `help:"Inject only these faults: ${faults}."`
	Sabotage string        `default:"" enum:",${sabotages}" help:"Disable a safeguard in the server, to verify that the checks fail: ${sabotages}."`
	Keep     bool          `help:"Keep the logs of clean seeds too."`
}

func main() {
	var (
		f          flags
		faultNames []string
	)
	for _, each := range allFaults {
		faultNames = append(faultNames, each.name)
	}
	safeguards := []string{string(failpoint.LogSync), string(failpoint.LeaderSyncWait), string(failpoint.Deduplication), string(failpoint.Fencing), string(failpoint.ExpiryCheck)}
	cli := kong.Parse(&f, kong.Name("faults"), kong.Vars{"faults": strings.Join(faultNames, ", "), "sabotages": strings.Join(safeguards, ",")})
	if f.Pace <= 0 || f.Parallel <= 0 {
		cli.Fatalf("--pace and --parallel must be greater than 0")
	}
	faults := allFaults
	if f.Only != nil {
		var err error
		faults, err = findFaults(f.Only...)
		cli.FatalIfErrorf(err)
	}
	exitCode, err := runInSandbox(func(s *sandbox) int { return f.runSeeds(s, faults) })
	cli.FatalIfErrorf(err)
	os.Exit(exitCode)
}

func (f *flags) runSeeds(s *sandbox, faults []fault) (exitCode int) {
	for _, each := range faults {
		if err := s.checkSupport(each.resources); err != nil {
			fmt.Printf("skipping %s: %v\n", each.name, err)
		}
	}
	var (
		mu          sync.Mutex
		runs        errgroup.Group
		faultCounts = map[string]int{}
	)
	runs.SetLimit(f.Parallel)
	for seed := f.Seed; seed < f.Seed+f.Seeds; seed++ {
		runs.Go(func() error {
			outputDir, err := os.MkdirTemp("", fmt.Sprintf("plait-faults-%d-", seed))
			if err != nil {
				return err
			}
			startTime := time.Now()
			options := runOptions{seed: seed, voterCount: f.Nodes, requestInterval: f.Pace, disabledSafeguard: failpoint.Safeguard(f.Sabotage)}
			outcome := runScenario(s, outputDir, options, func(n *nemesis) { n.injectRandomFaults(faults, f.Faults) })
			mu.Lock()
			defer mu.Unlock()
			fmt.Printf("seed %d, %.0f s: %v\n", seed, time.Since(startTime).Seconds(), outcome)
			for name, count := range outcome.FaultCounts {
				faultCounts[name] += count
			}
			if len(outcome.Violations) > 0 {
				exitCode = 1
			} else if !f.Keep {
				return os.RemoveAll(outputDir)
			}
			fmt.Println("  logs are in", outputDir)
			return nil
		})
	}
	if err := runs.Wait(); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		return 1
	}
	for _, name := range slices.Sorted(maps.Keys(faultCounts)) {
		fmt.Printf("%5d %s\n", faultCounts[name], name)
	}
	fmt.Printf("%5d faults in total\n", sumCounts(faultCounts))
	return exitCode
}
