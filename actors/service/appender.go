package service

import (
	"context"

	"github.com/plaitlog/plait/actors"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
)

// requestOverheadBytes is the memory of a request beside its command.
const requestOverheadBytes = 2 << 10

// Appender writes records through their strand's actor.
type Appender struct {
	// ctx is the node's. A command keeps its memory until it is applied, so a client's disconnect must not release its bytes.
	ctx            context.Context
	admission      *admission
	strands        *actors.Router
	records        reader.Records
	checkDiskSpace func() error
}

// Append writes a batch whose rights the caller has checked. isDuplicate is set if all of it had been written before.
func (a *Appender) Append(key *state.Key, b *state.Batch) (records []record.Record, isDuplicate bool, err error) {
	value, err := a.submitBatch(key, b)
	if err != nil {
		return nil, false, err
	}
	result := value.(*state.AppendResult)
	records, err = a.records.GetAppended(result, b.Len)
	return records, result.IsDuplicate, err
}

// AppendEach is Append for records that succeed or fail one by one. It needs level 2.
func (a *Appender) AppendEach(key *state.Key, b *state.Batch) ([]state.RecordResult, error) {
	b.MakeNonAtomic()
	value, err := a.submitBatch(key, b)
	results, _ := value.([]state.RecordResult)
	return results, err
}

func (a *Appender) submitBatch(key *state.Key, b *state.Batch) (any, error) {
	m := &actors.Submit{Command: b.Command(), To: string(b.Command().FirstAgent())}
	size := len(m.Command) + requestOverheadBytes
	if err := a.checkDiskSpace(); err != nil {
		return nil, err
	}
	if err := a.admission.acquireBytes(key.GetOwnerID(), m.To, size); err != nil {
		return nil, err
	}
	defer a.admission.releaseBytes(key.GetOwnerID(), m.To, size)
	return a.strands.Submit(a.ctx, m)
}
