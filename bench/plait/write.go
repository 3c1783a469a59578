package plait

import (
	"context"
	"strconv"

	"github.com/plaitlog/plait/bench/load"
)

// NewWriter returns a writer that posts a single record to its agent's path, and several
// records as one atomic batch.
func (s *Server) NewWriter(ctx context.Context, client int) (load.Writer, error) {
	if s.params.UseSDK {
		return s.newSDKWriter(ctx)
	}
	post, err := s.nodes.selectEndpoint(client, s.resources.writeToken).NewPoster(ctx)
	encoder := &recordEncoder{
		agentPrefix:       s.resources.prefix,
		hasIdempotencyKey: s.params.Idempotent || s.params.Failover,
		hasAudience:       s.params.Partitioning == load.ByParty,
	}
	var body []byte
	return func(records []load.Record) error {
		path := "/v1/records"
		if len(records) == 1 {
			path = "/v1/agents/" + encoder.agentPrefix + strconv.Itoa(records[0].Agent) + "/records"
			body = encoder.appendFields(append(body[:0], '{'), records[0])
		} else {
			body = encoder.appendBatch(body[:0], records)
		}
		_, err := post(path, body)
		return err
	}, err
}

// recordEncoder encodes the JSON bodies of write requests.
type recordEncoder struct {
	agentPrefix                    string
	hasIdempotencyKey, hasAudience bool
}

func (e *recordEncoder) appendBatch(b []byte, records []load.Record) []byte {
	b = append(b, `{"records":[`...)
	for _, r := range records {
		b = append(append(b, `{"agent_id":"`...), e.agentPrefix...)
		b = append(strconv.AppendInt(b, int64(r.Agent), 10), `",`...)
		b = append(e.appendFields(b, r), ',')
	}
	return append(b[:len(b)-1], `]}`...)
}

// appendFields appends the remaining fields of r and the closing brace to an open JSON object.
func (e *recordEncoder) appendFields(b []byte, r load.Record) []byte {
	if e.hasIdempotencyKey {
		b = append(r.Stamp.Append(append(b, `"idempotency_key":"`...)), `",`...)
	}
	if r.Key > 0 {
		b = append(strconv.AppendInt(append(b, `"key":"`...), int64(r.Key), 10), `",`...)
	}
	if e.hasAudience {
		b = append(appendParty(append(b, `"audience":["`...), r.Stamp.Group()), `"],`...)
	}
	return append(r.AppendPayload(append(b, `"payload":`...)), '}')
}
