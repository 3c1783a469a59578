// Package neighbor has the workloads with which one key could stall or exhaust a node.
// The overload tests run them under a memory limit, and the benchmark measures other clients beside them.
package neighbor

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Case is one workload.
type Case struct {
	Name, Title string
	// MaxResidentBytes bounds the node's peak memory.
	MaxResidentBytes uint64
	// OpenFiles, if set, is the limit on open files to start the node with.
	OpenFiles int
	// Prepare stores what the workload needs, through an admin's client.
	Prepare func(context.Context, Client) (Round, error)
}

// Round runs the workload once. It closes its connections when ctx is cancelled.
type Round func(ctx context.Context) error

// Cases lists every workload.
var Cases = []Case{
	{Name: "session", Title: "sessions with 1,000 long globs", MaxResidentBytes: 200 << 20, Prepare: prepareSessions},
	{Name: "list", Title: "lists of 200,000 agents by 1,000 globs", MaxResidentBytes: 400 << 20, Prepare: prepareAgentList},
	{Name: "selections", Title: "150 slots with the largest selection", MaxResidentBytes: 200 << 20, Prepare: prepareSelections},
	{Name: "polls", Title: "1,600 long polls with 2,048 open files", MaxResidentBytes: 200 << 20, OpenFiles: 2048, Prepare: prepareLongPolls},
	{Name: "pages", Title: "400 unread pages of 1 MiB records", MaxResidentBytes: 250 << 20, Prepare: newUnreadPreparer("/records")},
	{Name: "streams", Title: "400 unread streams of 1 MiB records", MaxResidentBytes: 250 << 20, Prepare: newUnreadPreparer("/stream?after_seq=0")},
	{Name: "batches", Title: "twelve batches of 15 MB at once", MaxResidentBytes: 512 << 20, Prepare: prepareLargeBatches},
}

type object = map[string]any

const agent = "neighbor"

func buildList(count int, format func(i int) string) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = format(i)
	}
	return list
}

// buildGlobs returns globs that a matcher can reject only after it has scanned the whole name.
func buildGlobs(prefix string) []string {
	return buildList(1000, func(i int) string { return fmt.Sprintf("%s%sb%d*", prefix, strings.Repeat("*a", 55), i) })
}

// BuildBatch returns the body of a batch of equal records.
func BuildBatch(agent string, recordCount, payloadBytes int) []byte {
	record := fmt.Appendf(nil, `{"agent_id":%q,"payload":%q},`, agent, strings.Repeat("x", payloadBytes))
	return fmt.Appendf(nil, `{"records":[%s]}`, bytes.TrimSuffix(bytes.Repeat(record, recordCount), []byte(",")))
}

func prepareSessions(ctx context.Context, admin Client) (Round, error) {
	c, err := admin.createKey(ctx, object{"read": append(buildGlobs("")[1:], "*"), "write": buildGlobs("")})
	body := encodeJSON(object{"read": buildGlobs("a"), "write": buildGlobs("a"), "ttl_s": 1})
	return func(ctx context.Context) error {
		return c.post(ctx, "/v1/sessions", body, http.StatusBadRequest)
	}, err
}

func prepareAgentList(ctx context.Context, admin Client) (Round, error) {
	for batch := range 20 {
		records := buildList(10_000, func(i int) string {
			return fmt.Sprintf(`{"agent_id":"%s-%d-%d","payload":1}`, strings.Repeat("a", 60), batch, i)
		})
		if err := admin.post(ctx, "/v1/records", []byte(`{"records":[`+strings.Join(records, ",")+`]}`), http.StatusCreated); err != nil {
			return nil, err
		}
	}
	c, err := admin.createKey(ctx, object{"read": buildGlobs("")})
	return func(ctx context.Context) error {
		_, err := c.send(ctx, http.MethodGet, "/v1/agents", nil, http.StatusOK)
		return err
	}, err
}

func prepareSelections(ctx context.Context, admin Client) (Round, error) {
	if err := admin.post(ctx, "/v1/publications", encodeJSON(object{"name": agent, "agents": []string{agent}}), http.StatusCreated); err != nil {
		return nil, err
	}
	c, err := admin.createKey(ctx, object{"consume": []string{agent}})
	labels, where := buildList(1000, func(i int) string { return fmt.Sprintf("%0256d", i) }), object{}
	for path := range 16 {
		where["path"+strconv.Itoa(path)] = buildList(1000, func(i int) string { return fmt.Sprintf("%060d", i) })
	}
	selection, slotCount := encodeJSON(object{"keys": labels, "types": labels, "where": where}), 0
	return func(ctx context.Context) error {
		for range 150 {
			slotCount++
			body := fmt.Appendf(nil, `{"name":"slot-%d","select":%s}`, slotCount, selection)
			response, err := c.send(ctx, http.MethodPost, "/v1/publications/"+agent+"/slots", body, http.StatusCreated, http.StatusBadRequest)
			if err != nil {
				return err
			}
			if bytes.Contains(response, []byte(`"detail"`)) && !bytes.Contains(response, []byte("quota")) {
				return fmt.Errorf("a slot was rejected, and not for a quota: %.300s", response)
			}
		}
		return nil
	}, err
}

func prepareLongPolls(ctx context.Context, admin Client) (Round, error) {
	c, err := admin.createKey(ctx, object{"read": []string{agent}})
	return func(ctx context.Context) error {
		return c.holdRequests(ctx, 1600, "/v1/agents/"+agent+"/records?after_hlc=latest&wait=5m")
	}, err
}

func newUnreadPreparer(suffix string) func(context.Context, Client) (Round, error) {
	return func(ctx context.Context, admin Client) (Round, error) {
		for range 4 {
			if err := admin.post(ctx, "/v1/records", BuildBatch(agent, 4, 1<<20-2), http.StatusCreated); err != nil {
				return nil, err
			}
		}
		c, err := admin.createKey(ctx, object{"read": []string{agent}})
		return func(ctx context.Context) error { return c.holdRequests(ctx, 400, "/v1/agents/"+agent+suffix) }, err
	}
}

func prepareLargeBatches(ctx context.Context, admin Client) (Round, error) {
	c, err := admin.createKey(ctx, object{"write": []string{agent}})
	body := BuildBatch(agent, 15, 1e6)
	return func(ctx context.Context) error {
		var group errgroup.Group
		for range 12 {
			group.Go(func() error { return c.post(ctx, "/v1/records", body, http.StatusCreated, http.StatusTooManyRequests) })
		}
		return group.Wait()
	}, err
}
