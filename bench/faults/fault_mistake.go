//go:build linux

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// These faults are an operator's mistakes. None may lose a record or leave two clusters serving.

// mistypeRetention gives the target far lower limits, and restarts the others so that it is likely to lead.
func mistypeRetention(in *injection) {
	n := in.target
	restart := func(member *node) {
		in.cluster.killNodes(member)
		in.cluster.startNodes(member)
		in.membership.waitForVoters()
	}
	n.Args = append(slices.Clone(serverArgs), "--retain-bytes", "1MiB", "--retain-age", "1ms")
	restart(n)
	for range 3 {
		if leader := in.membership.waitForLeader(); leader != n {
			restart(leader)
		}
	}
	in.workload.archive.releaseAllConsumed()
	in.holdFault()
	status := in.client.getWithRetry(n, clusterPath)
	if limits := status.Get("retention"); !limits.Get("disagreement").Bool() || limits.Get("bytes").Int() != 0 || limits.Get("age_ms").Int() != retainAge.Milliseconds() {
		in.report.fail(operatorSafety, "with one mistyped node the limits in force are %s", limits.Raw)
	}
	n.Args = serverArgs
	restart(n)
}

// bootstrapWipedNode wipes the target while all are down, and starts it first and without --join.
func bootstrapWipedNode(in *injection) {
	n, others := in.target, in.cluster.listMembersExcept(in.target)
	in.cluster.killNodes(in.cluster.listMembers()...)
	in.report.abortOnError(os.RemoveAll(n.Dir))
	// It serves on another port, because it acknowledges writes until the others find it.
	join := n.Join
	n.Join, n.Expect, n.Args = nil, 0, append(slices.Clone(serverArgs), "--listen", strings.Split(n.ClusterAddr, ":")[0]+":0")
	n.isMember.Store(false)
	in.cluster.startNodes(n)
	in.report.sleep(2500 * time.Millisecond)
	in.cluster.startNodes(others...)
	// If they found it before it bootstrapped, it has joined them.
	in.report.waitUntil(operatorSafety, n.Name+" to yield or to join", func() bool {
		return n.hasExited() || in.client.get(others[0], clusterPath).Get(`members.#(name=="`+n.Name+`").status`).Str == "alive"
	})
	hasYielded := n.hasExited()
	in.report.abortOnError(n.Kill())
	if n.Join, n.Expect, n.Args = join, in.voterCount, serverArgs; !hasYielded {
		in.membership.joinNode(n)
		return
	}
	if !n.hasPrintedRebuildCommand() {
		in.report.abort(operatorSafety, "%s exited without printing the rebuild command: %s", n.Name, n.LogTail(1))
	}
	rebuildNode(in, n)
}

// restoreBesideCluster restores a backup on the spare node, and starts it with the cluster's --join.
func restoreBesideCluster(in *injection) {
	spare := in.cluster.findSpare()
	path := filepath.Join(in.cluster.outputDir, "backup.plait")
	in.report.waitUntil(availability, "a backup", func() bool {
		_, err := runCommand("env", "PLAIT_KEY="+in.client.rootKey, "PLAIT_URL="+in.target.URL, spare.Binary, "backup", path)
		return err == nil
	})
	in.report.abortOnError(runCommands([]string{spare.Binary, "restore", path, "--data", spare.Dir}, []string{"rm", path}))
	in.cluster.startNodes(spare)
	in.report.waitUntil(operatorSafety, "the restored node to exit", func() bool {
		if in.client.get(spare, "/readyz").isSuccess() {
			in.report.abort(operatorSafety, "the restored %s serves beside the cluster", spare.Name)
		}
		return spare.hasExited()
	})
	in.report.abortOnError(os.RemoveAll(spare.Dir))
}

// removeBesideFrozenNode freezes just enough members that the removal of another would leave no quorum.
func removeBesideFrozenNode(in *injection) {
	leader := in.membership.waitForLeader()
	followers := in.cluster.listMembersExcept(leader)
	removed, frozen := followers[0], followers[1:1+in.voterCount/2]
	for _, n := range frozen {
		in.report.abortOnError(n.Pause())
	}
	in.report.sleep(in.pickDuration(0, 400*time.Millisecond))
	if resp := in.client.send(leader, http.MethodDelete, clusterPath+"/members/"+removed.Name, nil); resp.isSuccess() {
		in.report.abort(operatorSafety, "%s was removed, although that left no quorum", removed.Name)
	}
	for _, n := range frozen {
		in.report.abortOnError(n.Resume())
	}
}

// repairValidNode tries to recover the target while its cluster runs, and to rebuild it while the cluster needs its vote.
func repairValidNode(in *injection) {
	n, stopped := in.target, in.cluster.listMembersExcept(in.target)[:in.voterCount/2]
	in.cluster.killNodes(n)
	_, recoverErr := runCommand(n.Binary, "recover", "--accept-loss", "--data", n.Dir)
	in.cluster.killNodes(stopped...)
	if _, rebuildErr := runCommand(n.Binary, "rebuild", "--data", n.Dir); recoverErr == nil || rebuildErr == nil {
		in.report.abort(operatorSafety, "expected two rejections on %s, got %v and %v", n.Name, recoverErr, rebuildErr)
	}
	in.cluster.startNodes(append([]*node{n}, stopped...)...)
}
