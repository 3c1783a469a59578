package api

import (
	"net/http"

	"github.com/plaitlog/plait/actors/service"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
)

// backend is what the handlers of resources share.
type backend struct {
	reads    *service.Reads
	commands *service.Commands
	replica  *replica.Replica
	records  reader.Records
	bodies   *bodyReader
}

// sync brings the replica up to date, and checks the request's key against it.
func (b *backend) sync(c *request) error { return b.reads.Sync(c.r.Context(), c.key) }

func (b *backend) execute(c *request, op state.Op) (any, error) {
	return b.commands.Execute(c.r.Context(), c.key, op)
}

// executeDelete also writes the response.
func (b *backend) executeDelete(c *request, op state.Op) error {
	_, err := b.execute(c, op)
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
