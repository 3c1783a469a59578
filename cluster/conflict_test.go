package cluster

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitlog/plait/cluster/transport"
)

func TestOnlyASoleVoterYieldsAndNeverBothSides(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawHello := func(name, otherName string) transport.Hello {
			return transport.Hello{Cluster: name, Addr: name, Status: transport.ClusterStatus{
				VoterCount: rapid.IntRange(0, 3).Draw(t, "voters"), RecordCount: rapid.Uint64Range(0, 2).Draw(t, "records"),
				HasQuorum: rapid.Bool().Draw(t, "quorum"), IsForced: rapid.Bool().Draw(t, "forced"), IsStarting: rapid.Bool().Draw(t, "starting"),
				Peers: rapid.SampledFrom([][]string{nil, {otherName}}).Draw(t, "peers"),
			}}
		}
		a, b := drawHello("a", "b"), drawHello("b", "a")
		switch aYields, bYields, bothSole := mustYield(a, b), mustYield(b, a), a.Status.VoterCount == 1 && b.Status.VoterCount == 1; {
		case aYields && (bYields || a.Status.VoterCount != 1):
			t.Fatal("a yields, and is not the only sole voter to do so")
		case bothSole && aYields == bYields:
			t.Fatal("neither of two sole voters yields")
		case bothSole && aYields && a.Status.RecordCount > 0 && b.Status.RecordCount == 0:
			t.Fatal("a node with records yields to one without")
		case a.Status.VoterCount == 1 && b.Status.VoterCount > 1 && b.Status.HasQuorum && !aYields:
			t.Fatal("a sole voter does not yield to a quorum")
		}
	})
}
