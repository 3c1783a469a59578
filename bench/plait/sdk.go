package plait

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/plaitlog/plait/bench/load"
	sdk "github.com/plaitlog/plait/sdk/plait"
)

// GetFirstNode returns the address of client 0's node, and the admin key.
func (s *Server) GetFirstNode() (addr, token string) {
	return s.nodes.members[0].Addr, s.nodes.members[0].Token
}

func (s *Server) newSDKClient() (*sdk.Client, error) {
	addr, token := s.GetFirstNode()
	return sdk.New(sdk.Config{URLs: []string{"http://" + addr}, Token: token})
}

// newSDKWriter returns a writer of single records.
func (s *Server) newSDKWriter(ctx context.Context) (load.Writer, error) {
	client, err := s.getSDKClient()
	return func(records []load.Record) error {
		agent := s.resources.prefix + strconv.Itoa(records[0].Agent)
		_, err := client.Append(ctx, sdk.Entry{Agent: agent, Payload: json.RawMessage(records[0].AppendPayload(nil))})
		return err
	}, err
}

// GetNodeClient implements load.NodeClientServer. It needs "npm run build" to have run.
func (s *Server) GetNodeClient(ctx context.Context) (source, dir string, _ error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/plaitlog/plait").Output()
	addr, token := s.GetFirstNode()
	return fmt.Sprintf(`import { Plait } from "./sdk/ts/dist/index.js";
const client = new Plait({ urls: ["http://%s"], token: %q });
const append = (agent, payload) => client.append(%q + agent, { payload });`, addr, token, s.resources.prefix), strings.TrimSpace(string(root)), err
}

// LoadState implements load.StateLoader.
func (s *Server) LoadState(ctx context.Context, handle func(payload []byte)) error {
	return s.ReadToHead(ctx, true, handle)
}

// ReadToHead subscribes to the first publication, until it has caught up.
func (s *Server) ReadToHead(ctx context.Context, isCompact bool, handle func(payload []byte)) error {
	client, err := s.getSDKClient()
	if err != nil {
		return err
	}
	subscription := client.Subscribe(ctx, sdk.Source{Publication: s.Publication(0), Compact: isCompact}, func(_ context.Context, r sdk.Record) error {
		handle(r.Payload)
		return nil
	}, nil)
	return errors.Join(subscription.CaughtUp(ctx), subscription.Close())
}

// TimeKeyReads returns how long it takes to read a key's newest record, and then that record by its id.
func (s *Server) TimeKeyReads(ctx context.Context, key int) (byKey, byID time.Duration, _ error) {
	client, err := s.getSDKClient()
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	r, err := client.RecordByKey(ctx, s.resources.prefix+"0", strconv.Itoa(key))
	if byKey = time.Since(start); err != nil {
		return 0, 0, err
	}
	_, err = client.Record(ctx, r.AgentID, r.RecordID)
	return byKey, time.Since(start) - byKey, err
}
