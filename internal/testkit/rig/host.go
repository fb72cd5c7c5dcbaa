package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tmaxmax/go-sse"
)

// Host is a running `errand serve`.
type Host struct {
	*Process
	URL, Token string
	// HTTP carries the requests of its clients.
	HTTP *http.Client
}

// Serve starts `errand serve` with these arguments, on a free loopback port.
func (w *Workspace) Serve(args ...string) *Host {
	w.t.Helper()
	p := w.Start(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	h := &Host{Process: p, URL: p.FirstLine(), HTTP: &http.Client{Transport: &http.Transport{}}}
	h.Token = strings.TrimSpace(w.Read(filepath.Join(w.DataDir, "token")))
	return h
}

// Connect returns a client of the endpoint at a path, such as /mcp.
func (h *Host) Connect(dialect Dialect, path string) *Client {
	h.t.Helper()
	c := &Client{Dialect: dialect, t: h.t, pending: map[string]chan Message{}}
	// A response that is still being read must not report to a test that is over.
	var reading sync.RWMutex
	h.t.Cleanup(func() {
		reading.Lock()
		defer reading.Unlock()
		h.HTTP.CloseIdleConnections()
	})
	at := &endpoint{host: h, path: path}
	c.send = func(ctx context.Context, message Message) error {
		reading.RLock()
		defer reading.RUnlock()
		return at.post(ctx, message, c.receive)
	}
	c.open()
	return c
}

// endpoint is one client's side of a route.
type endpoint struct {
	host *Host
	path string
	// session is what the answer to initialize named, if anything.
	session string
}

func (e *endpoint) post(ctx context.Context, message Message, receive func([]byte)) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.host.URL+e.path, strings.NewReader(asJSON(message)))
	if err != nil {
		return err
	}
	req.Header = headersFor(message)
	req.Header.Set("Authorization", "Bearer "+e.host.Token)
	if e.session != "" {
		req.Header.Set("Mcp-Session-Id", e.session)
	}
	resp, err := e.host.HTTP.Do(req)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	defer resp.Body.Close()
	if message.Method == "initialize" {
		e.session = resp.Header.Get("Mcp-Session-Id")
	}

	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	if mediaType == "text/event-stream" {
		for event, err := range sse.Read(resp.Body, &sse.ReadConfig{MaxEventSize: 16 << 20}) {
			if err == nil && event.Data != "" {
				receive([]byte(event.Data))
			}
		}
		return ErrGone
	}
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrGone, err)
	case mediaType == "application/json":
		receive(body)
	case resp.StatusCode == http.StatusAccepted && message.ID == nil:
		return nil
	}
	return fmt.Errorf("HTTP %s: %.500s", resp.Status, body)
}

// headersFor repeats in headers what Streamable HTTP wants there.
func headersFor(message Message) http.Header {
	var params struct {
		Name, TaskID string
		Meta         struct {
			Version string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	}
	_ = json.Unmarshal(message.Params, &params) // a test may send odd params on purpose
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if message.Method != "initialize" {
		header.Set("MCP-Protocol-Version", cmp.Or(params.Meta.Version, oldProtocol))
	}
	if params.Meta.Version != "" {
		header.Set("Mcp-Method", message.Method)
		if name := cmp.Or(params.Name, params.TaskID); name != "" {
			header.Set("Mcp-Name", name)
		}
	}
	return header
}
