package load

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

//go:embed append.mjs
var appendScript string

// WriteFromNode writes single records from one Node.js process, in which every writer is a task, and returns their rate.
// The writers must reconnect afterwards.
func (t *Trial) WriteFromNode(ctx context.Context, recordCount int) (float64, error) {
	server, ok := t.Server.(NodeClientServer)
	if !ok {
		return 0, ErrUnsupported
	}
	source, dir, err := server.GetNodeClient(ctx)
	if err != nil {
		return 0, err
	}
	queues := make([][][]any, t.WriterCount())
	for i, w := range t.writers.states {
		w.send = func(records []Record) error {
			queues[i] = append(queues[i], []any{records[0].Agent, jsontext.Value(records[0].AppendPayload(nil))})
			return nil
		}
	}
	if _, err := t.Write(ctx, WriteOptions{BatchSize: 1, RecordCount: recordCount}); err != nil {
		return 0, err
	}
	input, err := json.Marshal(queues)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, "node", "--input-type=module", "--eval", source+"\n"+appendScript)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("run node in %s: %w", dir, err)
	}
	return strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
}
