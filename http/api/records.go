package api

import (
	"bytes"
	"net/http"

	"github.com/plaitlog/plait/actors/service"
	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/http/encode"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// recordHandler serves writes, and single records.
type recordHandler struct {
	backend
	appender *service.Appender
	levels   *cluster.FeatureLevels
}

func (h *recordHandler) appendRecord(c *request) error {
	agent, err := c.getWritableAgent()
	if err != nil {
		return err
	}
	if err := h.appendRecords(c, agent); err != nil {
		// An index is meaningful only in a batch.
		p := *problem.From(err)
		p.Index = nil
		return &p
	}
	return nil
}

func (h *recordHandler) appendBatch(c *request) error {
	switch isAtomic, err := c.parseBool("atomic", true); {
	case err != nil:
		return err
	case isAtomic:
		return h.appendRecords(c, "")
	}
	return h.appendEach(c)
}

// appendEach writes a batch in which each record has its own receipt or error.
func (h *recordHandler) appendEach(c *request) error {
	if c.r.Header["Idempotency-Key"] != nil {
		return problem.New(problem.InvalidValue, "an Idempotency-Key applies to an atomic batch: with atomic=false, give each record an idempotency_key")
	}
	if err := h.levels.RequireLevel(c.r.Context(), 2); err != nil {
		return err
	}
	var (
		batch      state.Batch
		results    []state.RecordResult
		rejections = map[int]error{}
	)
	err := h.bodies.withBody(c, func(body []byte) (err error) {
		batch, err = parseWrite(body, writeOptions{key: c.key, canMarkGenerated: true, rejections: rejections})
		return err
	})
	if err == nil && batch.Len > 0 {
		results, err = h.appender.AppendEach(c.key, &batch)
	}
	if err != nil {
		return err
	}
	out := acquireBuffer()
	defer releaseBuffer(out)
	b := append(*out, `{"records":[`...)
	for i := range batch.Len + len(rejections) {
		result := state.RecordResult{Err: rejections[i]}
		if result.Err == nil {
			result, results = results[0], results[1:]
		}
		b = append(appendRecordResult(b, result), ',')
	}
	*out = append(b[:len(b)-1], "]}\n"...)
	return c.respondRaw(http.StatusOK, *out)
}

func appendRecordResult(dst []byte, result state.RecordResult) []byte {
	if result.Err != nil {
		p := newProblemBody(result.Err)
		p.Index = nil
		text, _ := marshalJSON(map[string]any{"error": p})
		return append(dst, bytes.TrimSpace(text)...)
	}
	if dst = encode.AppendReceipt(dst, result.Record); result.IsDuplicate {
		return append(dst[:len(dst)-1], `,"duplicate":true}`...)
	}
	return dst
}

// appendRecords writes one record to agent, or a batch if agent is empty.
func (h *recordHandler) appendRecords(c *request, agent string) error {
	var header string
	if values := c.r.Header["Idempotency-Key"]; len(values) > 0 {
		if header = values[0]; len(values) > 1 {
			return problem.New(problem.InvalidValue, "the Idempotency-Key header is given %d times: give it once", len(values))
		} else if err := record.CheckLabel("Idempotency-Key", header); err != nil {
			return err
		}
	}
	var batch state.Batch
	err := h.bodies.withBody(c, func(body []byte) (err error) {
		batch, err = parseWrite(body, writeOptions{key: c.key, agent: agent, header: header, canMarkGenerated: h.replica.FeatureLevel() >= 2})
		return err
	})
	if err == nil && batch.HasHeaders {
		err = h.levels.RequireLevel(c.r.Context(), 2)
	}
	if err != nil {
		return err
	}
	records, isDuplicate, err := h.appender.Append(c.key, &batch)
	if err != nil {
		return err
	}
	status := http.StatusCreated
	if isDuplicate {
		status = http.StatusOK
	}
	out := acquireBuffer()
	defer releaseBuffer(out)
	if agent != "" {
		*out = append(encode.AppendReceipt(*out, records[0]), '\n')
		return c.respondRaw(status, *out)
	}
	b := append(*out, `{"records":[`...)
	for _, r := range records {
		b = append(encode.AppendReceipt(b, r), ',')
	}
	*out = append(b[:len(b)-1], "]}\n"...)
	return c.respondRaw(status, *out)
}

// findRecord returns the record in the path, if the key's party sees it.
func (h *recordHandler) findRecord(c *request, agent string) (record.Record, error) {
	id, ok := record.ParseID(c.r.PathValue("record"))
	if !ok {
		return nil, problem.New(problem.InvalidValue, "%.80q is not a record_id: give the UUID from a receipt or an event", c.r.PathValue("record"))
	}
	if err := h.sync(c); err != nil {
		return nil, err
	}
	return h.records.FindByID(view.View{Coverage: view.NewCoverage([]string{agent}), Party: c.key.Party}, id)
}

func (h *recordHandler) getRecord(c *request) error {
	agent, err := c.getReadableAgent()
	if err != nil {
		return err
	}
	r, err := h.findRecord(c, agent)
	if err != nil {
		return err
	}
	return c.respondRaw(http.StatusOK, append(encode.AppendStored(nil, r, c.key.Party.All), '\n'))
}

func (h *recordHandler) deleteRecord(c *request) error {
	agent, err := c.getWritableAgent()
	if err != nil {
		return err
	}
	target, err := h.findRecord(c, agent)
	if err != nil {
		return err
	}
	if target.Draft().IsTombstone() {
		return problem.New(problem.InvalidValue, "this record is a tombstone, which cannot be deleted")
	}
	batch := state.NewBatch(c.key.ID, state.IdempotencyKey{}, 0)
	batch.AddTombstone(target)
	records, _, err := h.appender.Append(c.key, &batch)
	if err != nil {
		return err
	}
	return c.respondRaw(http.StatusOK, append(encode.AppendReceipt(nil, records[0]), '\n'))
}
