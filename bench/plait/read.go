package plait

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
)

// slotReader streams one slot.
type slotReader struct {
	// nodes is consulted on each connection, because a restart may change the leader.
	nodes          *nodeSet
	pinnedFollower *node // see Server.PinStreamsToFollower
	client         int
	token          string
	ackEvery       int
	isBatched      bool

	publicationPath, slotID string
}

// Subscribe creates a slot, using the key that will read it.
func (s *Server) Subscribe(ctx context.Context, sub load.Subscription) (load.StreamOpener, error) {
	r := &slotReader{
		nodes: s.nodes, pinnedFollower: s.pinnedFollower, client: sub.Client, token: s.resources.readTokens[sub.Group],
		ackEvery: s.params.AckEvery, isBatched: s.params.Batched, publicationPath: "/v1/publications/" + s.Publication(sub.Group),
	}
	request := jsonObject{"name": "reader-" + strconv.Itoa(sub.Client), "cursor_hlc": "latest"}
	if sub.FromStart {
		request["cursor_hlc"] = "earliest"
	}
	if r.ackEvery > 0 {
		request["ack"] = "explicit"
	}
	if s.params.Partitioning == load.ByWhere {
		request["select"] = jsonObject{"where": jsonObject{"shard": sub.Group}}
	}
	endpoint := s.nodes.selectEndpoint(sub.Client, r.token)
	endpoint.Client = s.nodes.client
	var response createResponse
	err := sendJSON(ctx, endpoint, http.MethodPost, r.publicationPath+"/slots", request, &response)
	r.slotID = response.ID
	return r.openStream, err
}

func (r *slotReader) openStream(ctx context.Context) (load.Stream, error) {
	events := new(wire.EventReader)
	endpoint := r.nodes.selectEndpoint(r.client, r.token)
	if r.pinnedFollower != nil {
		endpoint.Addr = r.pinnedFollower.Addr
	}
	if r.ackEvery > 0 {
		post, err := endpoint.NewPoster(ctx)
		if err != nil {
			return nil, err
		}
		events.OnRecord = r.newAckHandler(post)
	}
	body, err := endpoint.OpenStream(ctx, r.streamPath(), "")
	return func(c *load.Checker) error {
		err := events.ReadEvents(body, c)
		_ = body.Close()
		if ctx.Err() != nil || r.pinnedFollower == nil || !errors.Is(err, io.ErrUnexpectedEOF) && !errors.As(err, new(*net.OpError)) {
			return err
		}
		if body, err = r.reconnect(ctx, string(events.LastID)); err != nil {
			return err
		}
		return events.ReadEvents(body, c)
	}, err
}

// reconnect resumes the stream on one of the nodes that survive KillPinnedFollower.
func (r *slotReader) reconnect(ctx context.Context, lastEventID string) (body io.ReadCloser, err error) {
	endpoint := r.nodes.selectEndpoint(r.client%2*2, r.token) // nodes 0 and 2
	err = load.Retry(ctx, func() (err error) {
		body, err = endpoint.OpenStream(ctx, r.streamPath(), lastEventID)
		return err
	})
	return body, err
}

func (r *slotReader) streamPath() string {
	if r.isBatched {
		return r.publicationPath + "/stream?format=batch&slot=" + r.slotID
	}
	return r.publicationPath + "/stream?slot=" + r.slotID
}

// newAckHandler returns a callback that acknowledges after every ackEvery records. It blocks
// the reader until the response arrives, like a consumer that acknowledges synchronously.
func (r *slotReader) newAckHandler(post wire.PostFunc) func(cursor []byte) error {
	path, unackedCount := r.publicationPath+"/slots/"+r.slotID+"/ack", 0
	var body []byte
	return func(cursor []byte) error {
		if unackedCount++; unackedCount < r.ackEvery {
			return nil
		}
		unackedCount = 0
		body = append(append(append(body[:0], `{"cursor":`...), cursor...), '}')
		_, err := post(path, body)
		return err
	}
}
