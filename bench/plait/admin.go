package plait

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
)

// Admin sends requests with the admin key. API requests go to the first node.
type Admin struct{ nodes []node }

// ReadHeapBytes returns the maximum heap in use over the nodes, including garbage.
func (a Admin) ReadHeapBytes(ctx context.Context) (float64, error) {
	return a.readMaxMetric(ctx, "go_memstats_heap_inuse_bytes")
}

// ReadStoredBytes returns the size of the records that one node stores.
func (a Admin) ReadStoredBytes(ctx context.Context) (int64, error) {
	var status struct {
		StoredBytes int64 `json:"stored_bytes"`
	}
	err := a.sendJSON(ctx, http.MethodGet, "/v1/cluster", nil, &status)
	return status.StoredBytes, err
}

// RemoveMember removes the named node from the cluster.
func (a Admin) RemoveMember(ctx context.Context, name string) error {
	return a.sendJSON(ctx, http.MethodDelete, "/v1/cluster/members/"+name, nil, nil)
}

// BeginBackup reads the first bytes of a backup from the last node, which in a local cluster is the leader, and then cancels it.
func (a Admin) BeginBackup(ctx context.Context) error {
	body, err := a.nodes[len(a.nodes)-1].OpenStream(ctx, "/v1/backup", "")
	if err != nil {
		return err
	}
	_, err = io.CopyN(io.Discard, body, 1)
	return errors.Join(err, body.Close())
}

// ReadHistory passes every record of publication to c, using the maximum page size.
func (a Admin) ReadHistory(ctx context.Context, publication string, c *load.Checker) error {
	var buffer bytes.Buffer
	for after, hasMore := "0", true; hasMore; {
		body, err := a.nodes[0].OpenStream(ctx, "/v1/publications/"+publication+"/records?limit=10000&after_hlc="+after, "")
		if err != nil {
			return err
		}
		buffer.Reset()
		_, err = buffer.ReadFrom(body)
		if err := errors.Join(err, body.Close()); err != nil {
			return err
		}
		page := buffer.Bytes()
		// The pagination fields precede the first record or follow the last.
		prefix, _, _ := bytes.Cut(page, []byte("["))
		if page, err = c.CheckRecords(page); err != nil {
			return err
		}
		_, suffix, _ := bytes.Cut(page, []byte("]"))
		var pagination struct {
			Cursor  json.Number `json:"cursor"`
			HasMore bool        `json:"has_more"`
		}
		if err := json.Unmarshal(slices.Concat(prefix, []byte("[]"), suffix), &pagination); err != nil {
			return fmt.Errorf("decode history page after cursor %s: %w", after, err)
		}
		after, hasMore = pagination.Cursor.String(), pagination.HasMore
	}
	return nil
}

// CountItems reads every page of listPath, such as "/v1/agents", and returns the item count.
func (a Admin) CountItems(ctx context.Context, listPath string) (int, error) {
	count := 0
	for query := ""; ; {
		page, err := a.nodes[0].SendRequest(ctx, http.MethodGet, listPath+query, nil)
		if err != nil {
			return 0, err
		}
		fields := gjson.GetManyBytes(page, path.Base(listPath)+".#", "next")
		count += int(fields[0].Int())
		if fields[1].String() == "" {
			return count, nil
		}
		query = "?after=" + url.QueryEscape(fields[1].String())
	}
}

// readMaxMetric returns the maximum of an unlabeled metric over the nodes.
func (a Admin) readMaxMetric(ctx context.Context, metric string) (float64, error) {
	maxValue := 0.0
	for _, n := range a.nodes {
		text, err := n.SendRequest(ctx, http.MethodGet, "/metrics", nil)
		if err != nil {
			return 0, err
		}
		_, rest, _ := strings.Cut(string(text), "\n"+metric+" ")
		number, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return 0, fmt.Errorf("read %s from /metrics: %w", metric, err)
		}
		maxValue = max(maxValue, value)
	}
	return maxValue, nil
}

func (a Admin) sendJSON(ctx context.Context, method, path string, request, response any) error {
	return sendJSON(ctx, a.nodes[0].Endpoint, method, path, request, response)
}

// sendJSON encodes request as the body and decodes the result into response. Either may be nil.
func sendJSON(ctx context.Context, endpoint wire.Endpoint, method, path string, request, response any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	if body, err = endpoint.SendRequest(ctx, method, path, body); err != nil || response == nil {
		return err
	}
	return json.Unmarshal(body, response)
}
