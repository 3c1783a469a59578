//go:build linux

package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// recoveryTimeout is the time within which every reachable member must accept a write after a fault.
const recoveryTimeout = 5 * time.Second

type runOptions struct {
	seed       uint64
	voterCount int
	// requestInterval is the mean delay between one client's requests.
	requestInterval   time.Duration
	disabledSafeguard failpoint.Safeguard
}

// fixture is a running cluster under load: the components on which faults operate.
type fixture struct {
	report     *reporter
	cluster    *cluster
	client     *client
	membership *membership
	workload   *workload
}

// runScenario starts a cluster under load, calls scenario, and checks the history. It writes logs to outputDir.
func runScenario(s *sandbox, outputDir string, options runOptions, scenario func(*nemesis)) result {
	logFile, err := os.Create(filepath.Join(outputDir, "faults.log"))
	if err != nil {
		return result{Violations: map[invariant][]string{harnessHealth: {err.Error()}}}
	}
	defer logFile.Close()
	report := newReporter(logFile)
	f := fixture{
		report:   report,
		cluster:  &cluster{report: report, outputDir: outputDir},
		workload: &workload{load: newTaskGroup(report.ctx), readers: newTaskGroup(report.ctx)},
	}
	// An abort terminates its goroutine, so the cleanup runs in a different one.
	runConcurrently(func() {
		f.cluster.provision(s, options.voterCount, options.disabledSafeguard)
		f.client = &client{report: report, rootKey: f.cluster.processes.RootKey, pickMember: f.cluster.pickMember}
		f.membership = &membership{report, f.cluster, f.client}
		f.cluster.startNodes(f.cluster.listMembers()...)
		f.membership.waitForVoters()
		f.workload.start(report, f.client, f.cluster.nodes, options.requestInterval)
		scenario(&nemesis{fixture: f, sandbox: s, voterCount: options.voterCount, random: rand.New(rand.NewPCG(options.seed, 0))})
		f.workload.stopAndCheck(f.cluster.listMembers(), outputDir)
	})
	f.workload.load.cancelAndWait()
	f.cluster.close()
	report.cancel()
	f.workload.readers.cancelAndWait()
	return report.result
}

// checkAvailability requires each node to accept a write within recoveryTimeout of event, and returns the longest time.
func (f fixture) checkAvailability(event string, nodes []*node) time.Duration {
	startTime := time.Now()
	var probes []func()
	for _, n := range nodes {
		probes = append(probes, func() {
			for {
				f.cluster.requireRunning(n)
				resp := f.workload.writer.sendRecord(n)
				if elapsed := time.Since(startTime); elapsed > recoveryTimeout {
					loadAverage, _ := os.ReadFile("/proc/loadavg") // distinguishes CPU starvation from a slow server
					f.report.abort(availability, "%v after %s, at load average %.4s, %s returned %v", elapsed.Round(time.Millisecond), event, loadAverage, n.Name, resp)
				} else if resp.isSuccess() {
					return
				}
				f.report.sleep(pollInterval)
			}
		})
	}
	runConcurrently(probes...)
	elapsed := time.Since(startTime)
	f.report.log.Printf("%d nodes accepted writes %v after %s", len(nodes), elapsed.Round(time.Millisecond), event)
	return elapsed
}

// checkRecovery is called when all faults have healed.
func (f fixture) checkRecovery() {
	elapsed := f.checkAvailability("the faults healed", f.cluster.listMembers())
	f.report.updateResult(func(total *result) { total.SlowestRecovery = max(total.SlowestRecovery, elapsed) })
	f.membership.waitForVoters()
	f.auditReplicas()
}

func (f fixture) auditReplicas() { f.workload.archive.auditReplicas(f.cluster.listMembers()) }
