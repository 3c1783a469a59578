package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/plaitlog/plait/sdk/plait"
)

// goDriver is the Go SDK's side of the driver protocol. It runs in a process of
// its own, like the other, so that a scenario can kill it.
type goDriver struct {
	client       *plait.Client
	subscription *plait.Subscription
	release      func()

	mu sync.Mutex
}

type wireEntry struct {
	Agent          string `json:"agent_id"`
	Payload        json.RawMessage
	Key, Type      string
	Audience       []string
	Headers        map[string]string
	ExpectSeq      *uint64 `json:"expect_seq"`
	IdempotencyKey string  `json:"idempotency_key"`
}

func (w wireEntry) toEntry() plait.Entry {
	return plait.Entry{
		Agent: w.Agent, Payload: w.Payload, Key: w.Key, Type: w.Type,
		Audience: w.Audience, Headers: w.Headers, ExpectSeq: w.ExpectSeq, IdempotencyKey: w.IdempotencyKey,
	}
}

type command struct {
	ID           int
	Op           string
	URLs         []string
	Token        string
	RefreshToken string `json:"refresh_token"`
	TimeoutMs    int    `json:"timeout_ms"`
	RetryForMs   int    `json:"retry_for_ms"`

	Record          wireEntry
	Records         []wireEntry
	RecordID        string `json:"record_id"`
	Count           int
	MaxBatchRecords int `json:"max_batch_records"`

	Publication, Slot, Agent, View, Key string
	Compact                             bool
	NewestFirst                         bool `json:"newest_first"`
	From                                json.RawMessage
	AfterSeq                            uint64 `json:"after_seq"`
	Select                              *plait.Selection
	PublicOnly                          bool `json:"public_only"`
	Limit                               int
	QueueSize                           int    `json:"queue_size"`
	FailOnOverflow                      bool   `json:"fail_on_overflow"`
	AckIntervalMs                       int    `json:"ack_interval_ms"`
	FailAtSeq                           uint64 `json:"fail_at_seq"`
	HoldAtSeq                           uint64 `json:"hold_at_seq"`
}

func (c *command) toSource() plait.Source {
	return plait.Source{
		Publication: c.Publication, Slot: c.Slot, Agent: c.Agent, View: c.View, Compact: c.Compact,
		From: plait.Position(strings.Trim(string(c.From), `"`)), AfterSeq: c.AfterSeq, Select: c.Select, PublicOnly: c.PublicOnly,
	}
}

func runGoDriver() {
	d := new(goDriver)
	for in := json.NewDecoder(os.Stdin); ; {
		c := new(command)
		if in.Decode(c) != nil {
			return
		}
		go func() {
			result, err := d.runCommand(context.Background(), c)
			d.writeMessage(object{"id": c.ID, "result": result, "error": toDriverError(err)})
		}()
	}
}

func toDuration(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func toDriverError(err error) *driverError {
	if e, ok := errors.AsType[*plait.Error](err); ok {
		return &driverError{e.Code, err.Error()}
	} else if err != nil {
		return &driverError{"untyped", err.Error()}
	}
	return nil
}

func (d *goDriver) writeMessage(message object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(message); err != nil {
		panic(err)
	}
}

func (d *goDriver) runCommand(ctx context.Context, c *command) (result any, err error) {
	switch c.Op {
	case "connect":
		config := plait.Config{URLs: c.URLs, Token: c.Token, Timeout: toDuration(c.TimeoutMs), RetryFor: toDuration(c.RetryForMs)}
		if c.RefreshToken != "" {
			config.RefreshToken = func(context.Context) (string, error) { return c.RefreshToken, nil }
		}
		d.client, err = plait.New(config)
	case "append":
		c.Record.Agent = c.Agent
		return d.client.Append(ctx, c.Record.toEntry())
	case "append_each":
		outcomes := make([]object, len(c.Records))
		var calls sync.WaitGroup
		for i, record := range c.Records {
			calls.Go(func() {
				receipt, err := d.client.Append(ctx, record.toEntry())
				outcomes[i] = object{"seq": receipt.Seq, "error": toDriverError(err)}
			})
		}
		calls.Wait()
		return object{"outcomes": outcomes}, nil
	case "batch":
		var entries []plait.Entry
		for _, record := range c.Records {
			entries = append(entries, record.toEntry())
		}
		receipts, err := d.client.AppendBatch(ctx, entries)
		return object{"count": len(receipts)}, err
	case "get_by_key":
		return d.client.RecordByKey(ctx, c.Agent, c.Key)
	case "match":
		count := 0
		for _, err = range d.client.AgentsMatching(ctx, c.Agent) {
			count++
		}
		return object{"count": count}, err
	case "delete":
		return d.client.Delete(ctx, c.Agent, c.RecordID)
	case "produce":
		producer := d.client.NewProducer(ctx, plait.ProducerOptions{MaxBatchRecords: c.MaxBatchRecords})
		for n := 1; n <= c.Count && err == nil; n++ {
			err = producer.Send(ctx, plait.Entry{Agent: c.Agent, Payload: object{"n": n}})
		}
		err = errors.Join(err, producer.Flush(ctx))
	case "history":
		var records []plait.Record
		for page, pageErr := range d.client.Pages(ctx, c.toSource(), plait.PageOptions{Limit: c.Limit, NewestFirst: c.NewestFirst}) {
			records, err = append(records, page.Records...), pageErr
		}
		return object{"records": records}, err
	case "subscribe":
		d.subscribe(ctx, c)
	case "caught_up":
		err = d.subscription.CaughtUp(ctx)
		return object{"cursor": d.subscription.Cursor(), "view": d.subscription.View()}, err
	case "release":
		d.release()
	case "close":
		err = d.subscription.Close()
		return object{"cursor": d.subscription.Cursor(), "view": d.subscription.View()}, err
	default:
		err = fmt.Errorf("unknown op %q", c.Op)
	}
	return object{}, err
}

func (d *goDriver) subscribe(ctx context.Context, c *command) {
	held, release := context.WithCancel(ctx)
	s := d.client.Subscribe(ctx, c.toSource(), func(_ context.Context, record plait.Record) error {
		if record.Seq == c.FailAtSeq {
			return errors.New("injected failure at fail_at_seq")
		}
		d.writeMessage(object{"event": "record", "record": record})
		if record.Seq == c.HoldAtSeq {
			<-held.Done()
		}
		return nil
	}, &plait.SubscribeOptions{
		QueueSize: c.QueueSize, FailOnOverflow: c.FailOnOverflow, AckInterval: toDuration(c.AckIntervalMs),
		OnCheckpoint: func(_ context.Context, checkpoint plait.Checkpoint) error {
			d.writeMessage(object{"event": "checkpoint", "cursor": checkpoint.Cursor, "caught_up": checkpoint.CaughtUp})
			return nil
		},
	})
	d.subscription, d.release = s, release
	go func() {
		err := s.Wait()
		d.writeMessage(object{"event": "ended", "cursor": s.Cursor(), "view": s.View(), "error": toDriverError(err)})
	}()
}
