// Package load applies the same load to every system under test: it generates records, runs
// writers and readers, and measures CPU and memory usage.
//
// Every record has a stamp. A trial fails unless each reader receives each of its records
// exactly once, and each writer's records in write order.
package load

import (
	"context"
	"errors"
)

// ErrUnsupported indicates that a system cannot run a row, which is then skipped.
var ErrUnsupported = errors.ErrUnsupported

// Partitioning selects how records are routed to reader groups.
type Partitioning int

// Only Plait is run with a Partitioning other than ByAgent.
const (
	ByAgent Partitioning = iota // a publication, subject filter, stream or channel for each group
	ByParty                     // one publication; each record's audience is its group
	ByWhere                     // one publication; readers select on a payload field
)

// DefaultPayloadBytes is the default of Params.PayloadBytes.
const DefaultPayloadBytes = 200

// Params are a row's workload parameters. A zero field selects the default.
type Params struct {
	PayloadBytes int // at least 20
	AgentCount   int // default 8; a multiple of GroupCount with ByAgent
	GroupCount   int // default 1; each record is for the readers of one group
	KeyCount     int // if set, records cycle through this many keys, and AgentCount must be 1
	Partitioning Partitioning

	// Failover connects clients to followers only, and makes writers retry with an idempotency key
	// until they succeed.
	Failover bool
	// UseSDK makes all writers share one instance of the system's official Go client.
	UseSDK bool

	// The remaining fields apply only to Plait.
	Idempotent bool // a key on every record
	ScopedKey  bool // no root key on the data path
	AckEvery   int  // explicit slots, acknowledged after this many records
	TLS, HTTP2 bool
	Batched    bool // streams have format=batch
	OpenFiles  int  // each node's limit on open files
}

// ServerConfig is the configuration of one trial's server.
type ServerConfig struct {
	Dir    string // empty, and removed afterwards
	Label  string // identifies the trial in the names of output files
	Params Params // with defaults applied
}

// ServerFactory creates an instance of a system under test. Each trial uses a new one.
type ServerFactory func() Server

// Server is one instance of a system. A connection that a method opens is closed when the
// method's context is done. Clients are numbered from 0 and distributed over the nodes,
// followers first.
type Server interface {
	// Start is followed by Close, even if it fails.
	Start(context.Context, ServerConfig) error
	Version() string
	// PIDs returns the server's process IDs, or nil if the server is remote.
	PIDs() []int
	NewWriter(ctx context.Context, client int) (Writer, error)
	Subscribe(ctx context.Context, s Subscription) (StreamOpener, error)
	Close() error
}

// Replicated is a Server that survives the loss of its leader.
type Replicated interface {
	KillLeader(ctx context.Context) error
}

// NodeClientServer is a Server that has an official client for Node.js.
type NodeClientServer interface {
	// GetNodeClient returns a module that defines append(agent, payload), and the directory in which its imports resolve.
	GetNodeClient(ctx context.Context) (source, dir string, err error)
}

// StateLoader is a Server that can read the last record of each key.
type StateLoader interface {
	// LoadState does so through the official Go client, and passes each payload to handle.
	LoadState(ctx context.Context, handle func(payload []byte)) error
}

// Observable is a Server that is notified when measurement starts and stops.
type Observable interface {
	StartObserving(ctx context.Context) (stop func() error, err error)
}

// Subscription specifies one reader's group and start position.
type Subscription struct {
	Client    int
	Group     int
	FromStart bool // otherwise from the current head
}

// Writer returns once the system has acknowledged every record.
type Writer func(records []Record) error

// StreamOpener connects to a subscription. It returns once delivery of later records is
// guaranteed.
type StreamOpener func(ctx context.Context) (Stream, error)

// Stream passes records to the Checker until the connection or the check fails.
type Stream func(*Checker) error
