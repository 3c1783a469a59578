package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

var disconnectedSlot = M{"connected": false}

// openUnreadStream opens a slot's stream on a raw socket, and reads only the response header.
func openUnreadStream(c probe.Client, slot probe.Slot) socket {
	c.T.Helper()
	s := dial(c)
	s.send(s.formatRequest("GET "+slot.StreamPath+" HTTP/1.1", "", ""))
	s.expectResponse(http.StatusOK)
	return s
}

// writeAndWaitForDelivery appends records, and waits until the slot counts them as delivered.
func writeAndWaitForDelivery(c probe.Client, agent string, slot probe.Slot, count int) []Doc {
	c.T.Helper()
	receipts := c.WriteRecords(agent, count)
	c.WaitForFields(slot.Path, M{"cursor_hlc": last(receipts).Cursor()})
	return receipts
}

func TestEventsUnreadInAClosedSocketAreRedelivered(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	earlier := a.WriteRecord(agent)
	disconnectSlot(a, slot, b.OpenStream(slot.StreamPath).ExpectRecords(earlier))

	consumer := openUnreadStream(b, slot)
	unread := writeAndWaitForDelivery(a, agent, slot, 5)
	requireNoError(t, consumer.Close())
	c.WaitForFields(slot.Path, disconnectedSlot).ExpectFields(M{"cursor_hlc": earlier.Cursor(), "lag_records": 5})
	c.OpenStream(slot.StreamPath).ExpectRecords(unread...)
}

func TestUnreadEventsAreRedeliveredWhenTheReconnectRacesTheReset(t *testing.T) {
	a, b, c := useSharedCluster(t)
	for _, node := range []probe.Client{a, b, c, a, b, c} {
		agent, _, slot := createFeed(a)
		consumer, successor := openUnreadStream(b, slot), dial(node)
		unread := writeAndWaitForDelivery(a, agent, slot, 3)
		requireNoError(t, consumer.Close())
		successor.send(successor.formatRequest("GET "+slot.StreamPath+" HTTP/1.1", "", ""))
		live := a.WriteRecord(agent)
		readUntilLineSuffix(t, successor.expectResponse(http.StatusOK).Body, fmt.Sprint("id: ", unread[0].Cursor()))
		a.WaitForFields(slot.Path, M{"cursor_hlc": live.Cursor()})
	}
}

func TestNothingIsRedeliveredAfterACleanClose(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	consumer := openUnreadStream(b, slot)
	unread := writeAndWaitForDelivery(a, agent, slot, 5)
	// The unread events make Close send a reset, which follows this FIN.
	requireNoError(t, consumer.CloseWrite())
	requireNoError(t, consumer.Close())
	c.OpenStream(slot.StreamPath).Ready.ExpectFields(M{"cursor": last(unread).Cursor()})
}

func TestARewindStopsAtTheLastACK(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a, M{"ack": "auto"})
	consumer := b.OpenStream(slot.StreamPath)
	receipts := writeAndWaitForDelivery(a, agent, slot, 5)
	a.AckSlot(slot, receipts[1].Cursor())
	consumer.Reset()
	c.OpenStream(slot.StreamPath).ExpectRecords(receipts[2:]...)
}

func TestARewindCoversEightMebibytesAndAtMostOneMoreWrite(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	const payloadBytes, eventOverheadBytes, maxWriteBytes = 50_000, 400, 1<<20 + 128<<10 + 100_000
	agent, _, slot := createFeed(a)
	receipts := a.WriteRecords(agent, 260, M{"payload": strings.Repeat("p", payloadBytes)})
	consumer := b.OpenStream(slot.StreamPath).ExpectRecords(receipts...)
	a.WaitForFields(slot.Path, M{"lag_records": 0})
	consumer.Reset()
	repeatedCount := a.WaitForFields(slot.Path, disconnectedSlot).Int("lag_records")
	if repeatedCount*(payloadBytes+eventOverheadBytes) < 8<<20 || repeatedCount*payloadBytes > 8<<20+maxWriteBytes {
		t.Fatalf("the slot rewound by %d records of %d bytes", repeatedCount, payloadBytes)
	}
}

// The server is blocked in a write, so either that write or its read gets ECONNRESET.
func TestAResetDuringABlockedWriteRewindsTheSlot(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, _, slot := createFeed(a)
	consumer := dial(b)
	requireNoError(t, consumer.SetReadBuffer(128<<10))
	consumer.send(consumer.formatRequest("GET "+slot.StreamPath+" HTTP/1.1", "", ""))
	consumer.expectResponse(http.StatusOK)
	unread := slices.Concat(writeAndWaitForDelivery(a, agent, slot, 3), a.WriteRecords(agent, 100, M{"payload": strings.Repeat("p", 60_000)}))
	requireNoError(t, consumer.Close())
	c.OpenStream(slot.StreamPath).ExpectRecords(unread[:5]...)
}

func TestAResetRewindsTheSlotOverTLSAndOverHTTP2(t *testing.T) {
	t.Parallel()
	http1, http2 := startTLSNode(t)
	for _, c := range []probe.Client{http1, http2} {
		agent, _, slot := createFeed(http1)
		consumer := c.OpenStream(slot.StreamPath)
		unread := writeAndWaitForDelivery(http1, agent, slot, 5)
		consumer.Reset()
		http1.OpenStream(slot.StreamPath).ExpectRecords(unread...)
	}

	// tls.Conn.Close sends close_notify and no FIN before the reset.
	agent, _, slot := createFeed(http1)
	s := dial(http1)
	consumer := tls.Client(s.TCPConn, newTLSConfig(http1))
	_, err := io.WriteString(consumer, s.formatRequest("GET "+slot.StreamPath+" HTTP/1.1", "", ""))
	requireNoError(t, err)
	_, err = consumer.Read(make([]byte, 1))
	requireNoError(t, err)
	unread := writeAndWaitForDelivery(http1, agent, slot, 5)
	requireNoError(t, consumer.Close())
	http1.OpenStream(slot.StreamPath).ExpectRecords(unread...)
}
