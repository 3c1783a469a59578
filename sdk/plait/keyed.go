package plait

import (
	"context"
	"fmt"
)

// RecordByKey returns the current record of a key: its newest, unless a tombstone
// has deleted that one. If there is none, the error is ErrNotFound.
func (c *Client) RecordByKey(ctx context.Context, agent, key string) (Record, error) {
	source, deletedThrough := Source{Agent: agent, Select: &Selection{Keys: []string{key}}}, uint64(0)
	notFound := &Error{Code: ErrNotFound, Detail: fmt.Sprintf("%s has no current record with the key %q", agent, key)}
	for options := (PageOptions{NewestFirst: true, Limit: 1}); ; options.Limit = 100 {
		page, err := c.Page(ctx, source, options)
		if err != nil {
			return Record{}, err
		}
		for _, record := range page.Records {
			switch {
			case record.IsTombstone():
				deletedThrough = max(deletedThrough, record.DeletesCursor)
			case record.Cursor > deletedThrough:
				return record, nil
			default:
				return Record{}, notFound
			}
		}
		if source.From = After(page.Cursor); !page.HasMore {
			return Record{}, notFound
		}
	}
}
