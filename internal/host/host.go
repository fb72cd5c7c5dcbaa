// Package host is the HTTP side of `errand serve`, the one long-running process
// of a data folder: its lock, its address, its token and the checks that every
// request passes. What it serves is up to the caller.
package host

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// shutdownWait is how long open requests get to end once they have been cancelled.
const shutdownWait = 2 * time.Second

// Options configures a [Host].
type Options struct {
	DataDir string
	// Listen is HOST:PORT. If it is empty the host takes a port on 127.0.0.1,
	// the same one as last time if it can.
	Listen          string
	TLSCert, TLSKey string
	// InsecureHTTP allows an address beyond loopback without TLS.
	InsecureHTTP bool
	// AllowHosts are further names by which clients reach the host, such as a proxy's.
	AllowHosts []string
	Log        *slog.Logger
}

// Host holds the data folder's lock and a listening socket.
type Host struct {
	// URL is the base URL, with no path.
	URL string

	lock     *flock.Flock
	listener net.Listener
	guard    guard
	log      *slog.Logger
}

// record is the file host.json. It describes a live host only while the lock is held.
type record struct {
	URL string `json:"url"`
	PID int    `json:"pid"`
}

func recordPath(dataDir string) string { return filepath.Join(dataDir, "host.json") }

// readRecord returns the zero record if there is none to read.
func readRecord(dataDir string) (r record) {
	if text, err := os.ReadFile(recordPath(dataDir)); err == nil {
		_ = json.Unmarshal(text, &r)
	}
	return r
}

// Listen makes this process the host of the data folder, which must exist.
func Listen(opts Options) (_ *Host, err error) {
	h := &Host{lock: flock.New(filepath.Join(opts.DataDir, "host.lock")), log: opts.Log}
	locked, err := h.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", h.lock.Path(), err)
	}
	last := readRecord(opts.DataDir)
	if !locked {
		return nil, fmt.Errorf("this data folder already has a host (process %d, at %s); stop it and name all your workspaces in one `errand serve`, or set another ERRAND_HOME", last.PID, last.URL)
	}
	defer func() {
		if err != nil {
			h.Close()
		}
	}()

	h.guard.names = opts.AllowHosts
	if h.guard.token, err = loadToken(opts.DataDir); err != nil {
		return nil, err
	}
	if h.guard.certificate, err = opts.certificate(); err != nil {
		return nil, err
	}
	if h.listener, err = opts.listen(last); err != nil {
		return nil, err
	}
	h.URL = h.guard.admit(opts.Listen, h.listener.Addr().(*net.TCPAddr))
	if h.guard.certificate != nil {
		h.listener = tls.NewListener(h.listener, &tls.Config{Certificates: []tls.Certificate{*h.guard.certificate}, MinVersion: tls.VersionTLS12})
	}
	text, _ := json.Marshal(record{URL: h.URL, PID: os.Getpid()})
	return h, os.WriteFile(recordPath(opts.DataDir), text, 0o600)
}

// Serve answers /healthz, and passes requests that have the token on to routes,
// until ctx ends. That cancels the open requests too.
func (h *Host) Serve(ctx context.Context, routes http.Handler) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("/", h.guard.requireToken(routes))
	server := &http.Server{
		Handler:           h.guard.refuseForeign(mux),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(h.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(h.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownWait)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// Close lets another process become the host.
func (h *Host) Close() {
	if h.listener != nil {
		_ = h.listener.Close()
	}
	_ = h.lock.Close()
}
