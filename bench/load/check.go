package load

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// Delivery violations that a Checker detects.
var (
	ErrLost      = errors.New("records lost or reordered")
	ErrDuplicate = errors.New("duplicate or late record")
	ErrMisrouted = errors.New("record delivered to the wrong reader")
)

// Checker verifies exactly-once, in-order delivery to one reader. Only the reader's goroutine
// may call CheckRecord and Flush.
type Checker struct {
	group         int
	nextSerials   []int // the next expected serial, indexed by writer
	receivedCount int64 // the sum of nextSerials

	flushedCount atomic.Int64 // receivedCount at the last Flush, for other goroutines

	// scheduledTime, if set, returns a record's scheduled write time. CheckRecord then appends the
	// time from there to the record's arrival to latencies.
	scheduledTime atomic.Pointer[func(Stamp) time.Time]
	latencies     []time.Duration
}

// newChecker returns a Checker that expects the records of group, starting at firstSerials.
func newChecker(group int, firstSerials []int) *Checker {
	c := &Checker{group: group, nextSerials: slices.Clone(firstSerials), receivedCount: sumCounts(firstSerials)}
	c.Flush()
	return c
}

// CheckRecord verifies the next record, given its payload or a suffix that includes the stamp.
func (c *Checker) CheckRecord(payload []byte) error {
	offset := len(payload) - StampTailBytes
	if offset < 0 || payload[offset] != StampDelimiter {
		return fmt.Errorf("%w: %.200q has no stamp", ErrMisrouted, payload)
	}
	stamp := parseStamp(payload[offset:])
	writer, serial := stamp.writer(), stamp.serial()
	if writer >= len(c.nextSerials) || stamp.Group() != c.group {
		return fmt.Errorf("%w: writer=%d group=%d reader_group=%d", ErrMisrouted, writer, stamp.Group(), c.group)
	}
	if serial != c.nextSerials[writer] {
		return newSerialError(writer, serial, c.nextSerials[writer])
	}
	c.nextSerials[writer]++
	c.receivedCount++
	if scheduledTime := c.scheduledTime.Load(); scheduledTime != nil {
		c.latencies = append(c.latencies, time.Since((*scheduledTime)(stamp)))
	}
	return nil
}

// CheckRecords verifies every record whose stamp is in text, and returns the text after the last.
func (c *Checker) CheckRecords(text []byte) (rest []byte, _ error) {
	for {
		end := bytes.IndexByte(text, StampDelimiter) + StampTailBytes
		if end < StampTailBytes || end > len(text) {
			return text, nil
		}
		if err := c.CheckRecord(text[:end]); err != nil {
			return nil, err
		}
		text = text[end:]
	}
}

// Flush publishes the reader's progress. Call it before a blocking read.
func (c *Checker) Flush() { c.flushedCount.Store(c.receivedCount) }

// checkComplete compares the received counts with ackedCounts, after the reader has stopped.
func (c *Checker) checkComplete(ackedCounts []int) error {
	for writer, next := range c.nextSerials {
		if next != ackedCounts[writer] {
			return newSerialError(writer, ackedCounts[writer], next)
		}
	}
	return nil
}

func newSerialError(writer, actual, expected int) error {
	sentinel := ErrLost
	if actual < expected {
		sentinel = ErrDuplicate
	}
	return fmt.Errorf("%w: writer=%d serial=%d expected_serial=%d", sentinel, writer, actual, expected)
}

func sumCounts(counts []int) int64 {
	var total int64
	for _, n := range counts {
		total += int64(n)
	}
	return total
}
