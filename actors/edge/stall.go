package edge

import "time"

// A change stream whose client has read nothing for stallTimeout keeps only its newest retainedRecordCount records.
const (
	stallTimeout        = 2 * time.Second
	retainedRecordCount = 1024
)

// stallDetector distinguishes a client that has stopped reading from one that is only slow.
type stallDetector struct {
	confirmedBytes uint64
	lastProgress   time.Time
	isStalled      bool
}

// sample reports whether another sample is needed.
func (d *stallDetector) sample(isWriting bool, conn Connection) bool {
	if !isWriting {
		d.lastProgress = time.Time{}
		return false
	}
	if confirmedBytes := conn.ConfirmedBytes(); confirmedBytes != d.confirmedBytes || d.lastProgress.IsZero() {
		d.confirmedBytes, d.lastProgress = confirmedBytes, time.Now()
	}
	d.isStalled = d.isStalled || time.Since(d.lastProgress) >= stallTimeout
	return !d.isStalled
}

// reset reports whether the write that has just ended was stalled.
func (d *stallDetector) reset() (wasStalled bool) {
	wasStalled, d.isStalled, d.lastProgress = d.isStalled, false, time.Time{}
	return wasStalled
}
