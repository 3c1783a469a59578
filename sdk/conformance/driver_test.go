package conformance

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/plait"
)

type object = map[string]any

type driverError struct {
	Code    plait.Code `json:"code"`
	Message string     `json:"message"`
}

// message is any line that a driver writes.
type message struct {
	ID     int
	Result result
	Error  *driverError
	Event  string
	Record plait.Record
	Cursor uint64
	View   string
}

type result struct {
	Seq, Cursor uint64
	RecordID    string `json:"record_id"`
	View        string
	Count       int
	Records     []plait.Record
	Outcomes    []struct {
		Seq   uint64
		Error *driverError
	}
}

// driver is a scenario's handle on one SDK in another process.
type driver struct {
	*fixture
	commands *json.Encoder
	kill     func()
	lastID   int

	mu      sync.Mutex
	replies map[int]message
	// The rest is what the latest subscription has reported.
	records    []plait.Record
	checkpoint uint64
	end        *message
}

// startDriver starts the SDK under test, with the root key and every node unless
// options override them.
func (f *fixture) startDriver(options ...object) *driver {
	f.Helper()
	process := f.newDriverCommand()
	var stderr strings.Builder
	process.Stderr = &stderr
	d := &driver{fixture: f, commands: json.NewEncoder(must(process.StdinPipe())), replies: map[int]message{}}
	out := json.NewDecoder(must(process.StdoutPipe()))
	f.requireNoError(process.Start())
	var readers sync.WaitGroup
	readers.Go(func() { d.readMessages(out) })
	d.kill = sync.OnceFunc(func() { f.stopDriver(process, &readers, &stderr) })
	f.Cleanup(d.kill)
	d.runCommand("connect", mergeObjects(object{"urls": f.cluster.URLs(), "token": f.cluster.RootKey}, options...))
	return d
}

func (f *fixture) stopDriver(process *exec.Cmd, readers *sync.WaitGroup, stderr *strings.Builder) {
	_ = process.Process.Kill()
	readers.Wait()
	_ = process.Wait()
	if stderr.Len() > 0 {
		f.Errorf("the driver printed:\n%s", stderr)
	}
}

func (d *driver) readMessages(out *json.Decoder) {
	for {
		var m message
		if out.Decode(&m) != nil {
			return
		}
		d.mu.Lock()
		switch m.Event {
		case "record":
			d.records = append(d.records, m.Record)
		case "checkpoint":
			d.checkpoint = m.Cursor
		case "ended":
			d.end = &m
		default:
			d.replies[m.ID] = m
		}
		d.mu.Unlock()
	}
}

// waitForState waits for a condition on the messages received from the driver.
func (d *driver) waitForState(description string, isMet func() bool) {
	d.Helper()
	clustertest.WaitUntil(d, description, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return isMet()
	})
}

func (d *driver) sendCommand(op string, fields ...object) (reply message) {
	d.Helper()
	d.lastID++
	d.requireNoError(d.commands.Encode(mergeObjects(object{"id": d.lastID, "op": op}, fields...)))
	d.waitForState("the reply to "+op, func() (found bool) {
		reply, found = d.replies[d.lastID]
		return found
	})
	return reply
}

func (d *driver) runCommand(op string, fields ...object) result {
	d.Helper()
	reply := d.sendCommand(op, fields...)
	if reply.Error != nil {
		d.Fatalf("%s failed: %+v", op, *reply.Error)
	}
	return reply.Result
}

func (d *driver) requireRejection(code plait.Code, op string, fields ...object) {
	d.Helper()
	if reply := d.sendCommand(op, fields...); reply.Error == nil || reply.Error.Code != code {
		d.Fatalf("%s returned the error %+v, expected %s", op, reply.Error, code)
	}
}

func (d *driver) subscribe(options ...object) *driver {
	d.Helper()
	d.mu.Lock()
	d.records, d.checkpoint, d.end = nil, 0, nil
	d.mu.Unlock()
	d.runCommand("subscribe", options...)
	return d
}

// requireSeqs waits until the handler has received exactly these seqs, in this order.
func (d *driver) requireSeqs(expected ...uint64) (records []plait.Record) {
	d.Helper()
	var end *message
	d.waitForState("the records", func() bool {
		records, end = d.records, d.end
		return len(records) >= len(expected) || end != nil
	})
	if actual := extractSeqs(records); !slices.Equal(actual, expected) {
		if end != nil {
			d.Errorf("the subscription ended with %+v", end.Error)
		}
		d.Fatalf("the handler received seqs %v, expected %v", actual, expected)
	}
	return records
}

// requireEnd waits until the subscription has ended with code, which is "" after close.
func (d *driver) requireEnd(code plait.Code) (end *message) {
	d.Helper()
	d.waitForState("the subscription's end", func() bool {
		end = d.end
		return end != nil
	})
	if end.Error == nil && code != "" || end.Error != nil && end.Error.Code != code {
		d.Fatalf("the subscription ended with %+v, expected %q", end.Error, code)
	}
	return end
}

func (d *driver) close() *message {
	d.Helper()
	d.runCommand("close")
	return d.requireEnd("")
}
