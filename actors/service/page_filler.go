package service

import (
	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// pageFiller moves records from a reader to a PageWriter, within the limits of a page and the key's quota.
type pageFiller struct {
	quotas                        *quota.Table
	key                           *state.Key
	w                             PageWriter
	limit, recordCount, sizeBytes int
}

// readStep calls read once. After quota.ErrBufferQuota the page lacks the records of this step.
func (f *pageFiller) readStep(read func(view.Limit, reader.Emit) (bool, error)) (isDone bool, err error) {
	f.quotas.Encoders.Acquire(f.key)
	if f.recordCount == 0 && f.quotas.IsFull(f.key) {
		f.quotas.Encoders.Release(f.key)
		return false, quota.CountRejection("buffers", quota.ErrBufferQuota)
	}
	stepCount, remainingCount := 0, f.limit-f.recordCount
	isDone, err = read(view.Limit{Records: remainingCount, Bytes: min(256<<10, (remainingCount+4)<<10)}, func(c *record.Chunk, indexes []int32) int {
		n := f.w.AppendRecords(c, indexes)
		stepCount, f.sizeBytes = stepCount+len(indexes), f.sizeBytes+n
		return n
	})
	quotaErr := f.w.FinishStep()
	if f.quotas.Encoders.Release(f.key); quotaErr != nil {
		return false, quotaErr
	}
	f.w.Flush()
	f.recordCount += stepCount
	return isDone, err
}

func (f *pageFiller) isFull() bool { return f.recordCount == f.limit || f.sizeBytes >= maxPageBytes }

// ignoreIfStarted returns nil once the page has a record: it then ends, and the next request gets the error.
func (f *pageFiller) ignoreIfStarted(err error) error {
	if f.recordCount > 0 {
		return nil
	}
	return err
}
