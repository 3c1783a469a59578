package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/segment"
)

// segmentTimeout is how long the copy of one segment may take.
const segmentTimeout = 2 * time.Minute

// transferOffer opens a transfer. The follower sends one transferResponse at once, and an empty one after the last segment.
type transferOffer struct {
	Index    uint64         `json:"index"`
	Term     uint64         `json:"term"`
	Segments []segment.Info `json:"manifest"`
}

type transferResponse struct {
	// HasEntry is set if the follower has the snapshot's last entry. An install would discard what it has acknowledged since.
	HasEntry bool           `json:"current"`
	Missing  []segment.Info `json:"missing"`
}

// Transfer copies the segments that a lagging follower lacks into its staging directory.
type Transfer struct {
	config    Config
	scheduler *Scheduler
	collector *segmentCollector
	hasEntry  func(entry.ID) bool

	// stagingMu lets one leader at a time fill the staging directory. newestConn is that of the newest one.
	stagingMu  sync.Mutex
	newestConn atomic.Pointer[net.Conn]
}

// NewTransfer returns both sides of the transfer. hasEntry reports whether this node has a committed entry.
func (m *Manager) NewTransfer(hasEntry func(entry.ID) bool) *Transfer {
	return &Transfer{config: m.config, scheduler: m.Scheduler, collector: m.collector, hasEntry: hasEntry}
}

func extendDeadline(conn net.Conn) { _ = conn.SetDeadline(time.Now().Add(segmentTimeout)) }

// SendSegments runs on the leader. It returns the whole snapshot, or nil if the follower already has its last entry.
func (t *Transfer) SendSegments(conn net.Conn, last entry.ID, snapshot io.Reader) (io.Reader, error) {
	var header bytes.Buffer
	segments, err := decodeSegmentList(io.TeeReader(snapshot, &header))
	if err != nil {
		return nil, err
	}
	if stored, _ := t.config.Store.List(); len(stored) > 0 && stored[0].Index > last.Index {
		return nil, fmt.Errorf("the snapshot at index %d has been replaced by one at %d", last.Index, stored[0].Index)
	}
	pin := t.collector.pinSegments()
	defer pin.release()
	var response transferResponse
	extendDeadline(conn)
	if err := writeSizedJSON(conn, transferOffer{last.Index, last.Term, segments}); err != nil {
		return nil, err
	}
	if err := readSizedJSON(conn, &response); err != nil {
		return nil, err
	}
	if response.HasEntry {
		// The follower may have compacted that entry too, and then only a later snapshot lets it advance.
		t.scheduler.RequestSnapshot()
		return nil, nil
	}
	if err := pin.exportSegments(conn, response.Missing, func() { extendDeadline(conn) }); err != nil {
		if errors.Is(err, segment.ErrTrimmed) {
			t.scheduler.RequestSnapshot()
		}
		return nil, err
	}
	return io.MultiReader(&header, snapshot), readSizedJSON(conn, &response)
}

// ReceiveSegments is the follower's side of SendSegments.
func (t *Transfer) ReceiveSegments(conn net.Conn) {
	// The previous leader may have frozen during its copy.
	if previous := t.newestConn.Swap(&conn); previous != nil {
		_ = (*previous).Close()
	}
	t.stagingMu.Lock()
	defer t.stagingMu.Unlock()
	var offer transferOffer
	in := bufio.NewReaderSize(conn, 64<<10)
	if extendDeadline(conn); readSizedJSON(in, &offer) != nil {
		return
	}
	if t.hasEntry(entry.ID{Index: offer.Index, Term: offer.Term}) {
		_ = writeSizedJSON(conn, transferResponse{HasEntry: true})
		return
	}
	var missing []segment.Info
	err := t.deleteObsolete(offer.Segments)
	if err == nil {
		missing, err = t.config.Segments.ListMissing(offer.Segments)
	}
	if err == nil {
		err = writeSizedJSON(conn, transferResponse{Missing: missing})
	}
	if len(missing) > 0 {
		slog.Info("copying segments from the leader", "count", len(missing))
	}
	for ; err == nil && len(missing) > 0; missing = missing[1:] {
		extendDeadline(conn)
		if err = t.makeSpace(missing[0].Bytes); err == nil {
			err = segment.Import(in, t.config.Segments.StagingDir(), missing[0])
		}
		failpoint.Crash("install-copying")
	}
	if err != nil {
		slog.Warn("the copy of segments from the leader failed, and will be resumed", "error", err)
		return
	}
	_ = writeSizedJSON(conn, transferResponse{})
}

// deleteObsolete deletes the segments that precede the leader's, so that the disk never needs to hold both.
func (t *Transfer) deleteObsolete(manifest []segment.Info) error {
	segments := t.config.Segments
	var through uint64
	for _, info := range slices.Concat(segments.ListDropped(), segments.List()) {
		// This replica is behind the snapshot, so a segment that the snapshot does not list has been trimmed.
		if len(manifest) == 0 || info.First < manifest[0].First {
			through = info.First
		}
	}
	return errors.Join(segments.Discard(through), segments.PruneStaging(manifest))
}

// makeSpace deletes expendable files until a segment fits above the disk's reserve. It fails only if it does not fit at all.
func (t *Transfer) makeSpace(segmentBytes int64) error {
	d := t.config.Disk
	paths, _ := filepath.Glob(t.config.ExpendablePattern)
	for ; len(paths) > 0 && d.GetAvailableBytes() < d.GetReserve()+segmentBytes; paths = paths[1:] {
		slog.Warn("deleting a file of the old data, to make space for the leader's copy", "path", paths[0])
		if err := os.Remove(paths[0]); err != nil {
			return err
		}
	}
	if d.GetAvailableBytes() < segmentBytes {
		return errNoSpace
	}
	return nil
}

// CheckInstall rejects a snapshot if another leader has since brought this node past it, or cleared the staging directory.
func (t *Transfer) CheckInstall(last entry.ID, snapshot []byte) error {
	segments, err := decodeSegmentList(bytes.NewReader(snapshot))
	if err != nil {
		return err
	}
	missing, err := t.config.Segments.ListMissing(segments)
	if hasEntry := t.hasEntry(last); err == nil && (len(missing) > 0 || hasEntry) {
		return fmt.Errorf("snapshot rejected: index=%d term=%d has_entry=%t missing_segments=%d", last.Index, last.Term, hasEntry, len(missing))
	}
	return err
}
