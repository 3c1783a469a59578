package e2e

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestRightsAndSlotStatesSurviveLogReplayAndASnapshot(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	node, root := cluster.Nodes[0], cluster.NewFirstClient()
	agent, pub, changedSlot := createFeed(root, M{"ack": "explicit"})
	consume := M{"consume": list(pub.ID)}

	// An empty list of slot globs allows no slot, and must not be restored as "no limit".
	noSlots := root.CreateKey(M{"consume": list(pub.ID), "slots": []string{}})
	noSlotsSession := root.WithToken(noSlots.Token).CreateSession(consume)
	root.CreateKey(M{"party": "oak", "watch": list(pub.ID), "slots": list("web-*"), "monitor": true, "any_audience": true, "erase": list("users.*")})
	ancestor := root.CreateKey(M{"admin": true})
	revokedParent := root.WithToken(ancestor.Token).CreateKey(M{"admin": true})
	descendant := root.WithToken(revokedParent.Token).CreateKey(M{})
	root.Delete(revokedParent.Path).ExpectStatus(204)

	strictSlot := root.WithToken(root.CreateKey(consume).Token).CreateSlot(pub)
	root.CreateSlot(pub, M{"public_only": true})
	root.WithToken(root.CreateSession(consume).Token).CreateSlot(pub, M{"name": "tab"})
	deletedSlot := root.CreateSlot(pub, M{"name": "recreated"})
	deletedGeneration := root.Post(deletedSlot.SeekPath, M{"cursor_hlc": "latest"}).ExpectOK().Int("generation")
	root.Delete(deletedSlot.Path).ExpectStatus(204)
	root.WriteRecord("annex", oakAudience)
	root.AckSlot(changedSlot, root.WriteRecord(agent).Cursor())
	root.Patch(pub.Path, M{"agents": list(agent, "annex")}).ExpectOK()

	const slotStates = "slots.#.[id,party,all_parties,public_only,session,view,view_changed,generation,cursor_hlc]"
	expectedKeys, expectedSlots := root.Get("/v1/keys").ExpectOK().Raw, root.Get("/v1/slots").ExpectOK().Get(slotStates).Raw
	for _, stop := range []func() error{node.Kill, node.Stop} {
		requireNoError(t, stop())
		cluster.StartStoppedNodes()
		expectEqual(t, "the keys", root.Get("/v1/keys").ExpectOK().Raw, expectedKeys)
		expectEqual(t, "the slots", root.Get("/v1/slots").ExpectOK().Get(slotStates).Raw, expectedSlots)
		for _, token := range list(noSlots.Token, noSlotsSession.Token) {
			root.WithToken(token).Post(pub.SlotsPath, M{"name": "any"}).ExpectProblem(problem.Forbidden)
		}
		root.Get(changedSlot.Path).ExpectFields(M{"view_changed": true})
		root.Get(strictSlot.RecordsPath).ExpectProblem(problem.PartyRequired)
		root.Get(pub.SlotsPath + "/tab").ExpectProblem(problem.NotFound)
	}

	if generation := root.CreateSlot(pub, M{"name": "recreated"}).Int("generation"); generation <= deletedGeneration {
		t.Errorf("generation %d is not above the deleted slot's %d", generation, deletedGeneration)
	}
	root.Delete(addQuery(ancestor.Path, "cascade", true)).ExpectStatus(204)
	root.WithToken(descendant.Token).Get("/v1/me").ExpectProblem(problem.Unauthorized)
}
