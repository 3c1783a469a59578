package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
)

// dialNATS connects and subscribes to one subject.
func dialNATS(ctx context.Context, addr, subject string) (net.Conn, error) {
	conn, err := wire.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(conn, `CONNECT {"verbose":false,"headers":true,"no_responders":true,"protocol":1}`+"\r\nSUB "+subject+" 1\r\n")
	return conn, err
}

// natsMessage is a MSG, or an HMSG whose headers are the start of its body.
type natsMessage struct {
	line, body []byte
	hasHeaders bool
}

// consumeMessages responds to pings, and calls handle for every complete message.
func consumeMessages(data []byte, conn io.Writer, handle func(natsMessage) error) (consumed int, err error) {
	for err == nil {
		rest := data[consumed:]
		end := bytes.IndexByte(rest, '\n') + 1
		if end == 0 {
			break
		}
		switch line := rest[:end-2]; line[0] {
		case 'M', 'H':
			size := 0
			for _, digit := range line[bytes.LastIndexByte(line, ' ')+1:] {
				size = 10*size + int(digit-'0')
			}
			if end+size+2 > len(rest) {
				return consumed, nil
			}
			err = handle(natsMessage{line, rest[end : end+size], line[0] == 'H'})
			consumed += size + 2
		case 'P':
			_, err = io.WriteString(conn, "PONG\r\n")
		case '-':
			err = fmt.Errorf("nats error: %s", line)
		}
		consumed += end
	}
	return consumed, err
}

func openNATSStream(ctx context.Context, addr, subject string) (load.Stream, error) {
	conn, err := dialNATS(ctx, addr, subject)
	return func(c *load.Checker) error {
		handle := func(m natsMessage) error {
			// A record has headers if it was written with an id.
			if !m.hasHeaders || !bytes.HasPrefix(m.body, []byte("NATS/1.0 100")) {
				return c.CheckRecord(m.body)
			}
			// A heartbeat, or flow control: "HMSG subject sid reply size size".
			if fields := bytes.Fields(m.line); len(fields) == 6 {
				_, err := fmt.Fprintf(conn, "PUB %s 0\r\n\r\n", fields[3])
				return err
			}
			return nil
		}
		return wire.ReadLoop(conn, func(data []byte) (int, error) {
			defer c.Flush()
			return consumeMessages(data, conn, handle)
		})
	}, err
}

// resendTimeout is the acknowledgement timeout during failover. It is short, so that the
// measured gap is the election time and not the client's timeout.
const resendTimeout = 100 * time.Millisecond

// natsWriter publishes on one connection. Its reply subjects are "<inbox>.<request>...".
type natsWriter struct {
	conn     net.Conn
	inbox    string
	failover bool
	// ingest sends a batch as a fast-ingest batch, with one acknowledgement, and not
	// as a pipeline of publishes. It measures faster without fsync, and slower with.
	ingest       bool
	requestCount int

	out, reply  []byte
	in          []byte // replies not yet parsed
	pendingAcks int    // for the current request
}

func (n *natsCluster) NewWriter(ctx context.Context, client int) (load.Writer, error) {
	if n.params.UseSDK {
		return n.newSDKWriter(ctx)
	}
	w := &natsWriter{inbox: "i" + strconv.Itoa(client), failover: n.params.Failover, ingest: !n.fsync, in: make([]byte, 0, 32<<10)}
	var err error
	w.conn, err = dialNATS(ctx, n.selectAddr(client), w.inbox+".>")
	return w.write, err
}

func (w *natsWriter) write(records []load.Record) error {
	w.requestCount++
	w.reply = strconv.AppendInt(append(append(w.reply[:0], w.inbox...), '.'), int64(w.requestCount), 10)
	w.reply = append(append(w.reply, '-'), w.inbox...)
	w.out, w.pendingAcks = w.out[:0], len(records)
	if w.ingest {
		w.pendingAcks = 1
	}
	for i, r := range records {
		w.appendPublish(r, i, len(records))
	}
	timeout := time.Minute
	if w.failover {
		timeout = resendTimeout
	}
	_ = w.conn.SetDeadline(time.Now().Add(timeout))
	if _, err := w.conn.Write(w.out); err != nil {
		return err
	}
	for w.pendingAcks > 0 {
		n, err := w.conn.Read(w.in[len(w.in):cap(w.in)])
		if err != nil {
			return err
		}
		w.in = w.in[:len(w.in)+n]
		consumed, err := consumeMessages(w.in, w.conn, w.handleReply)
		w.in = w.in[:copy(w.in, w.in[consumed:])]
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *natsWriter) appendPublish(r load.Record, i, n int) {
	var headers []byte
	if w.failover {
		headers = append(r.Stamp.Append([]byte("NATS/1.0\r\nNats-Msg-Id: ")), "\r\n\r\n"...)
	}
	b := w.out
	if headers != nil {
		b = append(b, 'H')
	}
	b = append(strconv.AppendInt(append(b, "PUB f."...), int64(r.Stamp.Group()), 10), '.')
	b = append(strconv.AppendInt(b, int64(r.Agent+r.Key), 10), ' ')
	b = append(b, w.reply...)
	if w.ingest && n > 1 {
		// The reply subject ends "<ack every>.<on a gap>.<seq>.<start, append or commit>.$FI".
		op := ".1.$FI"
		switch i {
		case 0:
			op = ".0.$FI"
		case n - 1:
			op = ".2.$FI"
		}
		b = append(strconv.AppendInt(append(b, ".1000.fail."...), int64(i+1), 10), op...)
	}
	if headers != nil {
		b = strconv.AppendInt(append(b, ' '), int64(len(headers)), 10)
	}
	b = append(strconv.AppendInt(append(b, ' '), int64(len(headers)+r.PayloadBytes()), 10), "\r\n"...)
	w.out = append(r.AppendPayload(append(b, headers...)), "\r\n"...)
}

func (w *natsWriter) handleReply(m natsMessage) error {
	switch {
	case !bytes.Contains(m.line, w.reply): // a reply to a request that timed out
	case m.hasHeaders || bytes.Contains(m.body, []byte(`"error"`)):
		return errors.New(string(m.body))
	case bytes.Contains(m.body, []byte(`"stream"`)):
		w.pendingAcks--
	}
	return nil
}
