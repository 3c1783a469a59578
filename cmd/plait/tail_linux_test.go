package main

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
)

func TestTailDoesNotAcknowledgeRecordsLeftInAPipe(t *testing.T) {
	s := newClusterShell(t, 1)
	s.run("pub create feed")
	s.runWithInput(formatPayloads(1, 3), 0, "write orders")
	tail := s.start("tail feed --slot main --no-follow")
	clustertest.WaitUntil(s, "output in the pipe", func() bool {
		unreadBytes, err := unix.IoctlGetUint32(int(tail.outPipe.(*os.File).Fd()), unix.TIOCINQ)
		s.requireNoError(err)
		return unreadBytes > 0
	})
	s.requireNoError(tail.outPipe.Close())
	tail.requireExit(0)
	s.requireEqual(s.getField("lag_records", "slot show feed main"), "3")
}
