package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/plaitlog/plait/bench/load"
	"github.com/plaitlog/plait/bench/wire"
)

// redis is one node that syncs its append-only file before every reply. A group
// of readers has a stream, and each reader a consumer group. An entry holds the
// payload alone, under a constant field name, which Redis reads fastest.
type redis struct {
	load.Processes
	binary, addr, version string
}

func (r *redis) Start(ctx context.Context, serverConfig load.ServerConfig) error {
	version, err := exec.CommandContext(ctx, r.binary, "--version").Output()
	if err != nil {
		return err
	}
	r.version = "Redis " + string(regexp.MustCompile(`[0-9.]{3,}`).Find(version))
	ports, err := r.ReservePorts()
	if err != nil {
		return err
	}
	r.addr = ports.Addr(0)
	// Snapshots and rewrites of the file would only slow it down, as do small stream nodes.
	return r.StartServer(ctx, serverConfig.Dir, r.addr, nil, r.binary, "--bind", "127.0.0.1", "--port", strconv.Itoa(ports.First),
		"--dir", serverConfig.Dir, "--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0",
		"--stream-node-max-bytes", "65536", "--stream-node-max-entries", "1000")
}

func (r *redis) Version() string { return r.version }

// NewWriter returns a writer that pipelines a batch, which Redis then syncs once.
func (r *redis) NewWriter(ctx context.Context, _ int) (load.Writer, error) {
	conn, err := wire.Dial(ctx, r.addr)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(conn, 32<<10)
	var out, key []byte
	return func(records []load.Record) error {
		out = out[:0]
		for _, record := range records {
			key = strconv.AppendInt(append(key[:0], streamPrefix...), int64(record.Stamp.Group()), 10)
			out = append(appendBulk(append(out, "*5\r\n$4\r\nXADD\r\n"...), key), "$1\r\n*\r\n$1\r\np\r\n"...)
			out = appendLength(out, '$', record.PayloadBytes())
			out = append(record.AppendPayload(out), "\r\n"...)
		}
		return roundTrip(conn, in, out, 2*len(records)) // each id is a length and a line
	}, nil
}

const streamPrefix = "feed-"

func (r *redis) Subscribe(ctx context.Context, sub load.Subscription) (load.StreamOpener, error) {
	stream, group, from := streamPrefix+strconv.Itoa(sub.Group), "reader-"+strconv.Itoa(sub.Client), "$"
	if sub.FromStart {
		from = "0"
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := wire.Dial(ctx, r.addr)
	if err != nil {
		return nil, err
	}
	// NOACK moves the group's cursor on delivery, as an auto slot does.
	read := encodeCommand("XREADGROUP", "GROUP", group, "c", "COUNT", "5000", "BLOCK", "0", "NOACK", "STREAMS", stream, ">")
	return func(ctx context.Context) (load.Stream, error) {
		conn, err := wire.Dial(ctx, r.addr)
		if err != nil {
			return nil, err
		}
		_, err = conn.Write(read)
		return func(c *load.Checker) error {
			return wire.ReadLoop(conn, func(data []byte) (int, error) {
				defer c.Flush()
				return consumeEntries(data, c, conn, read)
			})
		}, err
	}, roundTrip(conn, bufio.NewReader(conn), encodeCommand("XGROUP", "CREATE", stream, group, from, "MKSTREAM"), 1)
}

// consumeEntries checks the payloads in replies to XREADGROUP. It sends readCommand as soon as
// a reply starts, so that Redis never waits for the reader.
func consumeEntries(data []byte, c *load.Checker, conn io.Writer, readCommand []byte) (consumed int, err error) {
	for consumed < len(data) && err == nil {
		rest := data[consumed:]
		// A line is a type byte and a number. It is too short for IndexByte to be faster.
		length, end := 0, 1
		for ; end < len(rest) && rest[end] != '\r'; end++ {
			length = 10*length + int(rest[end]-'0')
		}
		if end += 2; end > len(rest) {
			break
		}
		switch rest[0] {
		case '*':
			consumed += end
		case '$':
			if end+length+2 > len(rest) {
				return consumed, nil
			}
			consumed += end + length + 2
			switch value := rest[end : end+length]; value[0] {
			case '{':
				err = c.CheckRecord(value)
			case streamPrefix[0]:
				_, err = conn.Write(readCommand)
			}
		default:
			err = fmt.Errorf("unexpected redis reply %q", rest[:end])
		}
	}
	return consumed, err
}

// roundTrip sends commands and reads lineCount reply lines.
func roundTrip(conn net.Conn, in *bufio.Reader, commands []byte, lineCount int) error {
	if _, err := conn.Write(commands); err != nil {
		return err
	}
	for range lineCount {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return err
		}
		if line[0] == '-' {
			return errors.New(string(bytes.TrimSpace(line)))
		}
	}
	return nil
}

func encodeCommand(args ...string) []byte {
	b := appendLength(nil, '*', len(args))
	for _, arg := range args {
		b = appendBulk(b, []byte(arg))
	}
	return b
}

func appendBulk(b, value []byte) []byte {
	return append(append(appendLength(b, '$', len(value)), value...), "\r\n"...)
}

func appendLength(b []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(b, kind), int64(n), 10), "\r\n"...)
}
