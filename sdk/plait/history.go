package plait

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strconv"
	"time"
)

// Page is a contiguous range of history.
type Page struct {
	Records []Record `json:"records"`
	// Cursor, and Seq on a strand, is the position scanned. It may lie past
	// the last record, and a page with no records may still have more after it.
	Cursor  uint64 `json:"cursor"`
	Seq     uint64 `json:"seq,omitzero"`
	HasMore bool   `json:"has_more"`
	View    string `json:"view"`
	// Truncated is set on the first page of a read from Earliest if retention
	// had already removed records of the source's agents.
	// With NewestFirst it is set on the last page.
	Truncated bool `json:"truncated,omitzero"`
	// Head is set with NewestFirst. A subscription after the first page's Head
	// receives every record that the pages do not have.
	Head uint64 `json:"head,omitzero"`
}

// PageOptions configures the requests for history.
type PageOptions struct {
	// Limit is the maximum record count of a page: 1,000 by default, 10,000 at most.
	Limit int
	// Wait is how long the server may wait for a record when there is none.
	Wait time.Duration
	// NewestFirst reads backward. The source's From is then the position before
	// which to begin, and by default the head.
	NewestFirst bool
}

// Page reads one page of history. On a slot it starts at the resume position,
// which it does not move.
func (c *Client) Page(ctx context.Context, source Source, options PageOptions) (Page, error) {
	return fetchPage(ctx, &c.requester, source, options, new(bytes.Buffer))
}

func fetchPage(ctx context.Context, q *requester, source Source, options PageOptions, buffer *bytes.Buffer) (Page, error) {
	if options.NewestFirst {
		source.From = cmp.Or(source.From, Latest)
	}
	r, err := source.buildRequest("records")
	if err != nil {
		return Page{}, err
	}
	if source.Slot != "" && (source.Select != nil || source.From != "" || source.PublicOnly) {
		return Page{}, newInvalidValueError("From, Select and PublicOnly cannot be set with Slot: its history uses the slot's own")
	}
	if options.NewestFirst {
		r.query.Del("after_hlc")
		r.query.Set("order", "desc")
		r.query.Set("before_hlc", string(source.From))
	}
	if options.Limit != 0 {
		r.query.Set("limit", strconv.Itoa(options.Limit))
	}
	if r.wait = options.Wait; r.wait != 0 {
		r.query.Set("wait", strconv.FormatInt(r.wait.Milliseconds(), 10)+"ms")
	}
	body, err := q.fetchBodyInto(ctx, r, buffer)
	if err != nil {
		return Page{}, err
	}
	return decodePage(body)
}

// Pages reads a publication or a strand up to its end, each page from the
// position that the previous one scanned. An error ends the iteration.
func (c *Client) Pages(ctx context.Context, source Source, options PageOptions) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		if source.Slot != "" {
			yield(Page{}, newInvalidValueError("reading history never moves a slot, so it has one page: use Page, or Subscribe"))
			return
		}
		var buffer bytes.Buffer
		for next := source; ; {
			page, err := fetchPage(ctx, &c.requester, next, options, &buffer)
			if !yield(page, err) || !page.HasMore {
				return
			}
			next.From, next.AfterSeq, next.View = After(page.Cursor), 0, page.View
		}
	}
}

// History iterates over the records of Pages.
func (c *Client) History(ctx context.Context, source Source) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for page, err := range c.Pages(ctx, source, PageOptions{}) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range page.Records {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

// Record reads one record by its id.
func (c *Client) Record(ctx context.Context, agent, recordID string) (record Record, err error) {
	raw, err := c.requester.fetchJSON[json.RawMessage](ctx, newRequest(http.MethodGet, "agents", agent, "records", recordID), nil)
	if err == nil {
		err = decodeRecord(raw, &record)
	}
	return record, err
}
