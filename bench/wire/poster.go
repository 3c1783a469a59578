package wire

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"strconv"
	"time"
)

// poster is a minimal HTTP/1.1 client for POST requests on one connection.
type poster struct {
	endpoint Endpoint
	headers  string // the request text between the path and the Content-Length value

	conn     net.Conn
	lastUsed time.Time
	reader   *bufio.Reader
	request  []byte
	limited  io.LimitedReader
	response bytes.Buffer
}

func (p *poster) connect(ctx context.Context) (err error) {
	if p.conn, err = p.endpoint.dial(ctx); err == nil {
		p.reader, p.lastUsed = bufio.NewReaderSize(p.conn, 32<<10), time.Now()
	}
	return err
}

func (p *poster) disconnect() {
	_ = p.conn.Close()
	p.conn = nil
}

func (p *poster) roundTrip(path string, body []byte) error {
	r := append(append(append(p.request[:0], "POST "...), path...), p.headers...)
	r = append(strconv.AppendInt(r, int64(len(body)), 10), "\r\n\r\n"...)
	p.request = append(r, body...)
	p.lastUsed = time.Now()
	_ = p.conn.SetDeadline(p.lastUsed.Add(requestTimeout))
	if _, err := p.conn.Write(p.request); err != nil {
		return err
	}
	line, err := p.reader.ReadSlice('\n')
	if err != nil {
		return err
	}
	errorStatus := ""
	if !bytes.HasPrefix(line, []byte("HTTP/1.1 2")) {
		errorStatus = string(bytes.TrimSpace(line))
	}
	if err := p.readResponse(); err != nil {
		return err
	}
	if errorStatus != "" {
		return fmt.Errorf("%s: %.1024s", errorStatus, bytes.TrimSpace(p.response.Bytes()))
	}
	return nil
}

func (p *poster) readResponse() error {
	length, chunked, err := p.readHeaders()
	if err != nil {
		return err
	}
	p.response.Reset()
	if chunked {
		if _, err := p.response.ReadFrom(httputil.NewChunkedReader(p.reader)); err != nil {
			return err
		}
		_, _, err := p.readHeaders() // the trailer
		return err
	}
	p.limited = io.LimitedReader{R: p.reader, N: int64(length)}
	if _, err := p.response.ReadFrom(&p.limited); err != nil || p.limited.N == 0 {
		return err
	}
	return io.ErrUnexpectedEOF
}

func (p *poster) readHeaders() (length int, chunked bool, err error) {
	for {
		line, err := p.reader.ReadSlice('\n')
		if err != nil {
			return 0, false, err
		}
		name, value, found := bytes.Cut(line, []byte(":"))
		switch {
		case !found:
			return length, chunked, nil
		case bytes.EqualFold(name, []byte("Transfer-Encoding")):
			chunked = true
		case bytes.EqualFold(name, []byte("Content-Length")):
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return 0, false, err
			}
		}
	}
}
