package plait

import (
	"context"
	"io"
	"net/http"
)

// Cluster is the state of the members and of the log.
type Cluster struct {
	// Leader is a member's name, or "" during an election.
	Leader  string   `json:"leader"`
	Members []Member `json:"members"`
	// Head is the newest position in the log, and Earliest the oldest valid one.
	Head        uint64 `json:"head"`
	Earliest    uint64 `json:"earliest"`
	StoredBytes int64  `json:"stored_bytes"`
	// Holds are the slots that prevent retention from removing records.
	Holds []Hold `json:"holds"`
	// FeatureLevel is the committed level. It rises once every member supports the next.
	FeatureLevel int `json:"feature_level"`
	// ExpiredSlotCount counts the slots that retention has passed. ExpiredSlots
	// lists up to 20 of them, to a key with Admin or Monitor.
	ExpiredSlotCount int           `json:"expired_slot_count"`
	ExpiredSlots     []ExpiredSlot `json:"expired_slots"`
	// Retention has the limits in force: the most generous among the voters', with 0 for no limit.
	Retention struct {
		AgeMs int64 `json:"age_ms"`
		Bytes int64 `json:"bytes"`
		// Disagreement is set if the voters' limits differ.
		Disagreement bool `json:"disagreement"`
	} `json:"retention"`
	// ForeignNodes are the addresses of nodes that have this cluster's secret and belong to another cluster.
	ForeignNodes []string `json:"foreign_nodes"`
}

// ExpiredSlot is a slot whose unread records were removed by retention.
type ExpiredSlot struct {
	PublicationID string `json:"publication_id"`
	SlotID        string `json:"slot_id"`
	Name          string `json:"name"`
	LostRecords   uint64 `json:"lost_records"`
}

// Member is one node.
type Member struct {
	Name string `json:"name"`
	// Addr is its cluster address, and HTTP where it serves clients.
	Addr         string `json:"addr"`
	HTTP         string `json:"http"`
	Voter        bool   `json:"voter"`
	Status       string `json:"status"`
	AppliedIndex uint64 `json:"applied_index"`
	// Release is the member's version, or "" if it does not report one.
	Release string `json:"release,omitzero"`
	// FeatureLevel is the highest level that the member supports.
	FeatureLevel int `json:"feature_level"`
	// These are nil if unknown. A retention limit of 0 means no limit.
	DiskFreeBytes *int64 `json:"disk_free_bytes"`
	RetainAgeMs   *int64 `json:"retain_age_ms"`
	RetainBytes   *int64 `json:"retain_bytes"`
	// Actors counts those that are active on the member.
	Actors struct {
		Strands      int `json:"strands"`
		Publications int `json:"publications"`
		Slots        int `json:"slots"`
	} `json:"actors"`
}

// Hold is the storage that one slot has yet to read.
type Hold struct {
	PublicationID string `json:"publication_id"`
	SlotID        string `json:"slot_id"`
	Name          string `json:"name"`
	Bytes         int64  `json:"bytes"`
}

// Cluster describes the cluster as one node sees it.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	return c.requester.fetchJSON[Cluster](ctx, newRequest(http.MethodGet, "cluster"), nil)
}

// RemoveMember removes a node from the cluster. It needs an admin key.
func (c *Client) RemoveMember(ctx context.Context, name string) error {
	return c.requester.deleteResource(ctx, nil, "cluster", "members", name)
}

// Health returns nil once one of the nodes responds, whether or not it has a quorum.
func (c *Client) Health(ctx context.Context) error {
	_, err := c.requester.fetchBody(ctx, &request{method: http.MethodGet, path: []string{"healthz"}})
	return err
}

// Ready returns nil once one of the nodes is in a quorum and has caught up.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.requester.fetchBody(ctx, &request{method: http.MethodGet, path: []string{"readyz"}})
	return err
}

// Metrics returns one node's metrics, in the Prometheus text format.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) {
	return c.requester.fetchBody(ctx, &request{method: http.MethodGet, path: []string{"metrics"}})
}

// Backup streams a backup of the cluster, and needs an admin key. The size is
// -1 if the server does not report it. The caller closes the stream, which does
// not resume after a failed read.
func (c *Client) Backup(ctx context.Context) (stream io.ReadCloser, size int64, err error) {
	err = c.requester.sendWithRetries(ctx, newRequest(http.MethodGet, "backup"), func(resp *response) error {
		stream, size = resp, resp.contentLength
		return nil
	})
	return stream, size, err
}
