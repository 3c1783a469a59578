package model

import (
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
)

// The random test seldom produces this sequence.
func TestSlotThatWasSentARemovedAgentsRecordDetectsAnAddedAgent(t *testing.T) {
	cluster := fixture.Start(t, 1)
	root := cluster.NewFirstClient()
	publication := root.CreatePublication("quiet", "removed")
	slot := root.CreateSlot(publication, M{"ack": "explicit"})
	root.WriteRecord("added")
	sent := root.WriteRecord("removed")
	root.OpenStream(probe.AddQuery(slot.StreamPath, "view", slot.Str("view"))).ExpectRecords(sent)

	root.Patch(publication.Path, M{"agents": []string{"quiet"}}).ExpectOK()
	root.Patch(publication.Path, M{"agents": []string{"quiet", "added"}}).ExpectOK()
	root.AckSlot(slot, sent.Cursor()).ExpectFields(M{"view_changed": true})
}
