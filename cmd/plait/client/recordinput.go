package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/plaitlog/plait/sdk/plait"
)

// tombstoneInput is the error of parseRecord for a tombstone, which cannot be part of a batch.
type tombstoneInput struct {
	plait.Record
	line int64
}

func (t *tombstoneInput) Error() string { return fmt.Sprintf("line %d is a tombstone", t.line) }

// parseRecord reads one line of tail's output.
func parseRecord(text []byte, line int64) (plait.Entry, error) {
	var r plait.Record
	// A payload may have duplicate names and lone surrogate escapes.
	switch err := json.Unmarshal(text, &r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); {
	case err != nil:
		return plait.Entry{}, &inputError{line, fmt.Errorf("it is not a record: %w", err)}
	case r.AgentID == "" || r.Payload == nil:
		return plait.Entry{}, &inputError{line, errors.New("it is not a record: --records needs agent_id and payload, as tail prints them without --payload")}
	case r.IsTombstone():
		return plait.Entry{}, &tombstoneInput{r, line}
	}
	return plait.Entry{Agent: r.AgentID, Key: r.Key, Type: r.Type, Audience: r.Audience, Headers: r.Headers, Payload: r.Payload}, nil
}

// copyTombstone deletes the copy of a tombstone's target.
func (im *importer) copyTombstone(ctx context.Context, client *plait.Client, t *tombstoneInput) error {
	targetID, err := findCopyOfTarget(ctx, client, t)
	if err == nil && targetID == "" {
		im.result.Written, im.result.SkippedTombstones = im.result.Written+1, im.result.SkippedTombstones+1
		return nil
	} else if err != nil {
		return err
	}
	receipt, err := client.Delete(ctx, t.AgentID, targetID)
	if err == nil {
		im.recordReceipts([]plait.Receipt{receipt})
	}
	return err
}

// findCopyOfTarget returns the id of the record that has the target's payload, or "". The copy has another id, but
// the tombstone has the hash of the original id and that payload.
func findCopyOfTarget(ctx context.Context, client *plait.Client, t *tombstoneInput) (recordID string, _ error) {
	source, candidates, deletedIDs := plait.Source{Agent: t.AgentID}, []string(nil), map[string]bool{}
	if t.Key != "" {
		source.Select = &plait.Selection{Keys: []string{t.Key}}
	}
	for r, err := range client.History(ctx, source) {
		if err != nil {
			return "", err
		}
		hash := sha256.Sum256(append([]byte(t.Deletes), r.Payload...))
		if r.IsTombstone() {
			deletedIDs[r.Deletes] = true
		} else if r.Key == t.Key && r.Type == t.Type && slices.Equal(r.Audience, t.Audience) && hex.EncodeToString(hash[:]) == t.ContentHash {
			candidates = append(candidates, r.RecordID)
		}
	}
	switch remaining := slices.DeleteFunc(slices.Clone(candidates), func(id string) bool { return deletedIDs[id] }); {
	case len(remaining) > 1:
		return "", &inputError{t.line, fmt.Errorf("the tombstone matches %d equal records: delete the right one, and skip this line, or copy with tail --compact", len(remaining))}
	case len(remaining) == 1:
		return remaining[0], nil
	}
	return "", nil
}
