package segment

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
)

const (
	// A write starts once writeBytes are queued, after writeDelay, or when a read or a sync needs it.
	writeBytes = 256 << 10
	writeDelay = 100 * time.Millisecond
	// The queue accepts more while it has under maxQueuedBytes, and no write has taken maxWriteDuration.
	maxQueuedBytes   = 8 << 20
	maxWriteDuration = 500 * time.Millisecond
	// readTimeout is how long a read waits for its records to be written.
	readTimeout = 2 * time.Second
)

var errWriteStalled = problem.New(problem.Unavailable, "a write to this node's disk has stalled: try another node")

// filePosition is an offset in the segment that begins at the cursor first.
type filePosition struct {
	first  uint64
	offset int64
}

func (p filePosition) isBefore(other filePosition) bool {
	return p.first < other.first || p.first == other.first && p.offset < other.offset
}

type queuedWrite struct {
	filePosition
	data []byte
}

// writer appends to the segment files in the background, so that applying a command never waits for the disk.
type writer struct {
	dir string
	// fail must stop the process.
	fail   func(error)
	syncer syncer

	mu sync.Mutex
	// queue includes the writes in progress.
	queue       []queuedWrite
	queuedBytes int
	timer       *time.Timer
	// writeStart is when the writes in progress began, or zero. writeDone is closed when they end.
	writeStart time.Time
	writeDone  chan struct{}

	// Only the goroutine that has set writeStart uses these.
	file      *os.File
	fileFirst uint64
	buffer    *bufio.Writer
}

// enqueue keeps data, which must not change afterwards.
func (w *writer) enqueue(position filePosition, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue, w.queuedBytes = append(w.queue, queuedWrite{position, data}), w.queuedBytes+len(data)
	w.scheduleWrite()
}

// scheduleWrite and startWrite require mu.
func (w *writer) scheduleWrite() {
	switch {
	case w.queuedBytes >= writeBytes:
		w.startWrite()
	case w.timer == nil && len(w.queue) > 0:
		w.timer = time.AfterFunc(writeDelay, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.timer = nil
			w.startWrite()
		})
	}
}

func (w *writer) startWrite() {
	if len(w.queue) > 0 && w.writeStart.IsZero() {
		w.writeStart, w.writeDone = time.Now(), make(chan struct{})
		go w.runWrites(w.queue)
	}
}

func (w *writer) runWrites(writes []queuedWrite) {
	failpoint.WaitWhileSegmentsStalled()
	writtenBytes, err := w.writeFiles(writes)
	if err != nil {
		w.fail(fmt.Errorf("append to a segment: %w", err))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue, w.queuedBytes, w.writeStart = slices.Delete(w.queue, 0, len(writes)), w.queuedBytes-writtenBytes, time.Time{}
	close(w.writeDone)
	w.scheduleWrite()
}

func (w *writer) writeFiles(writes []queuedWrite) (writtenBytes int, err error) {
	for i, next := range writes {
		if w.file == nil || w.fileFirst != next.first {
			if err := errors.Join(w.closeFile(), w.openFile(next.filePosition)); err != nil {
				return 0, err
			}
		}
		_, _ = w.buffer.Write(next.data) // Flush returns any error
		if writtenBytes += len(next.data); i == len(writes)-1 || writes[i+1].first != next.first {
			if err := w.buffer.Flush(); err != nil {
				return 0, err
			}
			w.syncer.markDirty(w.file.Name())
		}
	}
	w.syncer.countWrite(writtenBytes)
	return writtenBytes, nil
}

func (w *writer) openFile(position filePosition) (err error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if position.offset == 0 {
		flags |= os.O_TRUNC
	}
	if w.buffer == nil {
		w.buffer = bufio.NewWriterSize(nil, writeBytes/4)
	}
	w.file, err = os.OpenFile(Info{First: position.first}.Path(w.dir), flags, 0o600)
	w.fileFirst = position.first
	w.buffer.Reset(w.file)
	return err
}

func (w *writer) closeFile() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// waitWhile writes the queue for as long as isBlocked, which it calls with mu held. It returns false on timeout, unless that is 0.
func (w *writer) waitWhile(isBlocked func() bool, timeout time.Duration) bool {
	var expired <-chan time.Time
	for w.mu.Lock(); len(w.queue) > 0 && isBlocked(); w.mu.Lock() {
		w.startWrite()
		done := w.writeDone
		if w.mu.Unlock(); expired == nil && timeout > 0 {
			expired = time.After(timeout)
		}
		select {
		case <-done:
		case <-expired:
			return false
		}
	}
	w.mu.Unlock()
	return true
}

// awaitWritten waits until the files have everything before end.
func (w *writer) awaitWritten(end filePosition) error {
	if !w.waitWhile(func() bool { return w.queue[0].isBefore(end) }, readTimeout) {
		return errWriteStalled
	}
	return nil
}

// flush waits until the files have everything that was queued before the call.
func (w *writer) flush() {
	var last filePosition
	w.waitWhile(func() bool {
		last = cmp.Or(last, w.queue[len(w.queue)-1].filePosition)
		return !last.isBefore(w.queue[0].filePosition)
	}, 0)
}

func (w *writer) awaitCapacity() {
	w.waitWhile(func() bool {
		return w.queuedBytes >= maxQueuedBytes || !w.writeStart.IsZero() && time.Since(w.writeStart) > maxWriteDuration
	}, 0)
}

func (w *writer) getWriteDuration() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writeStart.IsZero() {
		return 0
	}
	return time.Since(w.writeStart)
}

// close must not overlap enqueue. The writer can be used again afterwards.
func (w *writer) close() error {
	w.flush()
	w.syncer.background.Wait()
	return w.closeFile()
}
