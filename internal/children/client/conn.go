package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// noticeTimeout bounds the sending of a message that nobody waits for.
const noticeTimeout = 750 * time.Millisecond

// A Conn is a connection to one server. It is safe for concurrent use.
type Conn struct {
	link   transport
	self   mcp.Implementation
	life   context.Context
	end    context.CancelCauseFunc
	closed chan struct{} // once the transport is

	// The handshake sets these two.
	version string
	nextEra era

	mu      sync.Mutex // guards the rest, and orders notices.Go before Wait
	lastID  int64
	waiting map[jsonrpc.ID]chan *jsonrpc.Response
	notices sync.WaitGroup
}

func newConn(parent context.Context, link transport, version string) *Conn {
	life, end := context.WithCancelCause(parent)
	return &Conn{
		link:    link,
		self:    mcp.Implementation{Name: "errand", Version: version},
		life:    life,
		end:     end,
		closed:  make(chan struct{}),
		waiting: map[jsonrpc.ID]chan *jsonrpc.Response{},
	}
}

// Alive reports whether the connection can still take a request.
func (c *Conn) Alive() bool { return c.life.Err() == nil }

// Close ends the connection, and the process if there is one, without waiting.
func (c *Conn) Close() { c.end(ErrClosed) }

// run serves the connection and returns when nothing is left of it.
func (c *Conn) run() {
	var reader sync.WaitGroup
	reader.Go(c.read)
	<-c.life.Done()

	c.mu.Lock()
	c.waiting = nil
	c.mu.Unlock()
	c.notices.Wait()
	c.link.close()
	reader.Wait()
	close(c.closed)
}

func (c *Conn) read() {
	for {
		msg, err := c.link.receive()
		if err != nil {
			c.end(err)
			return
		}
		switch msg := msg.(type) {
		case *jsonrpc.Response:
			if reply := c.forget(msg.ID); reply != nil {
				reply <- msg
			}
		case *jsonrpc.Request:
			if msg.IsCall() {
				c.notice(replyTo(msg))
			}
		}
	}
}

// replyTo answers a server's own request. errand declares no capability that a
// server could call on, and one that asks anyway must not be left waiting.
func replyTo(req *jsonrpc.Request) *jsonrpc.Response {
	if req.Method == "ping" {
		return &jsonrpc.Response{ID: req.ID, Result: json.RawMessage("{}")}
	}
	refusal := &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "errand does not offer " + req.Method}
	return &jsonrpc.Response{ID: req.ID, Error: refusal}
}

// notice sends a message in the background. Closing waits for it, so that a
// cancellation still reaches a server that is about to be left.
func (c *Conn) notice(msg jsonrpc.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.Alive() {
		return
	}
	c.notices.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
		defer cancel()
		_ = c.link.send(ctx, msg, nil) // a broken transport also fails receive
	})
}

// exchange sends one request and waits for its result.
func (c *Conn) exchange(ctx context.Context, method string, params any, header http.Header) (json.RawMessage, error) {
	ctx, cancel := context.WithCancel(ctx) // also ends an HTTP response stream
	defer cancel()
	if ctx.Err() != nil {
		return nil, unsent(context.Cause(ctx))
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, unsent(err)
	}
	if len(encoded) > maxMessageBytes {
		return nil, unsent(errTooLarge)
	}
	id, reply, err := c.expect()
	if err != nil {
		return nil, unsent(err)
	}
	defer c.forget(id)

	err = c.link.send(ctx, &jsonrpc.Request{ID: id, Method: method, Params: encoded}, header)
	if err == nil {
		select {
		case response := <-reply:
			return resultOf(response)
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-c.life.Done():
			err = context.Cause(c.life)
		}
	}
	select {
	case response := <-reply: // an answer outranks whatever came with it
		return resultOf(response)
	default:
	}
	if method == methodCallTool && ctx.Err() != nil && !NotSent(err) {
		params, _ := json.Marshal(mcp.CancelledParams{RequestID: id.Raw()}) // a number always encodes
		c.notice(&jsonrpc.Request{Method: "notifications/cancelled", Params: params})
	}
	return nil, err
}

func resultOf(response *jsonrpc.Response) (json.RawMessage, error) {
	if answer, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
		return nil, answered(answer)
	}
	if len(response.Result) == 0 { // the SDK's stand-in for a stream that was cut
		return nil, errors.New("its response ended without an answer")
	}
	return response.Result, nil
}

// expect reserves an id and the channel on which its response arrives.
func (c *Conn) expect() (jsonrpc.ID, <-chan *jsonrpc.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.Alive() {
		return jsonrpc.ID{}, nil, context.Cause(c.life)
	}
	c.lastID++
	id, _ := jsonrpc.MakeID(float64(c.lastID)) // a number is always an id
	reply := make(chan *jsonrpc.Response, 1)
	c.waiting[id] = reply
	return id, reply, nil
}

func (c *Conn) forget(id jsonrpc.ID) chan<- *jsonrpc.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply := c.waiting[id]
	delete(c.waiting, id)
	return reply
}

// withLastWords adds how the server ended to an error of an ended connection.
func (c *Conn) withLastWords(ctx context.Context, err error) error {
	select {
	case <-c.closed:
		if words := c.link.lastWords(); words != "" {
			return fmt.Errorf("%w%s", err, words)
		}
	case <-ctx.Done():
	}
	return err
}
