package api

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/actors/service"
	"github.com/plaitlog/plait/http/encode"
	"github.com/plaitlog/plait/raftlog/record"
)

// flushThresholdBytes is how much of a history page is buffered before it is sent.
const flushThresholdBytes = 128 << 10

// pageWriter is the service.PageWriter. It sends a long page as it is read, so that the client works meanwhile and a slow one holds little memory.
type pageWriter struct {
	request *request
	// out is acquired lazily, so that a waiting long poll holds no buffer.
	out                       *[]byte
	hasRecords, hasSentHeader bool
	// stepStart is the length of out before the current step, and heldBytes what counts against the key's quota.
	stepStart, heldBytes int
}

func (w *pageWriter) getBuffer() []byte {
	if w.out == nil {
		w.out = acquireBuffer()
		*w.out = append(*w.out, `{"records":[`...)
	}
	return *w.out
}

func (w *pageWriter) AppendRecords(chunk *record.Chunk, indexes []int32) int {
	b := w.getBuffer()
	previousSize := len(b)
	for _, i := range indexes {
		if w.hasRecords {
			b = append(b, ',')
		}
		b, w.hasRecords = encode.AppendStored(b, chunk.At(int(i)), w.request.key.Party.All), true
	}
	*w.out = b
	return len(b) - previousSize
}

func (w *pageWriter) FinishStep() error {
	if w.out == nil {
		return nil
	}
	if size := len(*w.out); size > max(w.heldBytes, quota.SmallBytes) {
		if err := w.request.quotas.AcquireBytes(w.request.key, size-w.heldBytes); err != nil {
			// The copy lets go of the large buffer.
			kept := bytes.Clone((*w.out)[:w.stepStart])
			releaseBuffer(w.out)
			w.out = &kept
			return err
		}
		w.heldBytes = size
	}
	w.stepStart = len(*w.out)
	return nil
}

func (w *pageWriter) Flush() {
	if w.stepStart >= flushThresholdBytes {
		w.flush()
	}
}

func (w *pageWriter) flush() {
	if h := w.request.w.Header(); !w.hasSentHeader {
		h["Content-Type"], h["Cache-Control"], w.hasSentHeader = jsonType, noStore, true
	}
	writeLargeBody(w.request.w, *w.out)
	*w.out, w.stepStart = (*w.out)[:0], 0
}

func (w *pageWriter) finish(page service.Page) {
	b := fmt.Appendf(w.getBuffer(), `],"cursor":%d,"has_more":%t,"view":%q`, page.End.Cursor, page.HasMore, page.View)
	if page.IsStrand {
		b = fmt.Appendf(b, `,"seq":%d`, page.End.Seq)
	}
	if page.Head != 0 {
		b = fmt.Appendf(b, `,"head":%d`, page.Head)
	}
	if page.IsTruncated {
		b = append(b, `,"truncated":true`...)
	}
	if *w.out = append(b, '}', '\n'); w.hasSentHeader {
		w.flush()
	} else {
		w.request.w.Header()["Cache-Control"] = noStore
		writeResponse(w.request.w, http.StatusOK, jsonType, *w.out)
	}
}

func (w *pageWriter) release() {
	if w.out != nil {
		releaseBuffer(w.out)
	}
	if w.heldBytes > 0 {
		w.request.quotas.AddBytes(w.request.key, -w.heldBytes)
	}
}
