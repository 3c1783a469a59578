package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "github.com/plaitlog/plait/"

// serverPackages is in dependency order: a package may import only later ones.
var serverPackages = strings.Fields(`
	http/api http/console http/openapi http/auth http/sse http/encode
	actors/service actors/edge actors/quota actors
	cluster cluster/placement cluster/datadir cluster/transport
	raftlog raftlog/consensus raftlog/snapshot raftlog/retention raftlog/reader raftlog/replica/replicatest raftlog/replica
	raftlog/wal raftlog/segment raftlog/entry raftlog/state raftlog/view raftlog/record
	raftlog/disk raftlog/latency raftlog/async raftlog/problem raftlog/failpoint`)

// forbiddenImports are the rules that the order does not express.
var forbiddenImports = map[string][]string{
	// Replicas must agree, so the state machine has no I/O and no randomness.
	"raftlog/state": {"os", "net", "math/rand", "math/rand/v2", "crypto/rand"},
	// Consensus orders commands, and does not read the state that they produce.
	"raftlog/consensus": {"raftlog/snapshot", "raftlog/retention", "raftlog/reader", "raftlog/replica"},
	"cluster/transport": {"raftlog", "raftlog/consensus"},
	"cluster/placement": {"raftlog", "raftlog/consensus"},
	// Actors get their dependencies from actors/service, so that they can be tested without a cluster.
	"actors":      {"cluster", "raftlog"},
	"actors/edge": {"cluster", "raftlog", "net/http"},
	"http/sse":    {"actors/service", "cluster", "raftlog"},
}

func checkImport(importer, imported string, isInternal bool) (violation string) {
	topDirectory, _, _ := strings.Cut(importer, "/")
	switch index := slices.Index(serverPackages, importer); {
	case slices.Contains(forbiddenImports[importer], imported):
		return "forbiddenImports has that pair"
	case topDirectory == "sdk" && isInternal && !strings.HasPrefix(imported, "sdk/"):
		return "the SDK must not depend on the server"
	case topDirectory == "cmd" && isInternal && strings.HasPrefix(imported, "bench"):
		return "commands must not depend on the benchmarks"
	case topDirectory == "sdk" || topDirectory == "cmd" || topDirectory == "bench":
	case index < 0:
		return "the importer is missing from serverPackages"
	case isInternal && slices.Index(serverPackages, imported) < index:
		return "it is not later in serverPackages"
	}
	return ""
}

func TestImportsRunInOneDirection(t *testing.T) {
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, modulePrefix+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	unseen := slices.Clone(serverPackages)
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], modulePrefix)
		if strings.HasPrefix(importer, "node_modules/") {
			continue
		}
		unseen = slices.DeleteFunc(unseen, func(name string) bool { return name == importer })
		for _, path := range paths[1:] {
			imported, isInternal := strings.CutPrefix(path, modulePrefix)
			if violation := checkImport(importer, imported, isInternal); violation != "" {
				t.Errorf("%s imports %s, but %s", importer, imported, violation)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("serverPackages lists %v, which do not exist", unseen)
	}
}
