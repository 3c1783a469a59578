package transport

import (
	"encoding/binary"
	"encoding/json/v2"
	"io"
)

// Hello is the handshake message that each end sends.
type Hello struct {
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	Addr    string `json:"addr"`
	// Clock is the sender's wall clock, in microseconds.
	Clock int64 `json:"clock"`

	// Level is the highest feature level that the sender supports.
	Level  int           `json:"level,omitzero"`
	Status ClusterStatus `json:"status,omitzero"`
	// To is the id that the client expects, or empty for any.
	To      string    `json:"to,omitzero"`
	Channel ChannelID `json:"channel,omitzero"`
}

// ClusterStatus describes the sender's cluster, for a node of another one. It is zero from the first release, and from a node without a log.
type ClusterStatus struct {
	VoterCount  int    `json:"voters"`
	RecordCount uint64 `json:"records"`
	HasQuorum   bool   `json:"quorum"`
	// Peers are the addresses of the other members.
	Peers []string `json:"peers"`
	// IsForced is set if an operator created the cluster, by a restore or a recovery.
	IsForced bool `json:"forced"`
	// IsStarting is set while the sender is its only voter, and serves nothing because it has yet to dial its --join list.
	IsStarting bool `json:"starting"`
}

// Handshaker supplies the membership logic of a handshake.
type Handshaker interface {
	BuildHello() Hello
	// ValidatePeer is called once a peer has proved the secret. An error rejects it.
	ValidatePeer(Hello) error
}

func writeHello(w io.Writer, h Hello) error {
	b, err := json.Marshal(h)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(b))), b...))
	}
	return err
}

func readHello(r io.Reader) (h Hello, err error) {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return h, err
	}
	err = json.UnmarshalRead(io.LimitReader(r, int64(size)), &h)
	return h, err
}
