package providers

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmaxmax/go-sse"
)

// drainTimeout is how long a finished reply waits for the end of its body.
const drainTimeout = 100 * time.Millisecond

var errTooLarge = errors.New("reply too large")

// watchedBody reads a response under the time-outs and the size limit.
type watchedBody struct {
	source          io.Reader
	size            int
	firstByte, idle time.Duration
	timer           *time.Timer
	expired         atomic.Bool
}

// watch starts the wait for the first byte. A time-out calls abort.
func watch(firstByte, idle time.Duration, abort func()) *watchedBody {
	b := &watchedBody{firstByte: firstByte, idle: idle}
	b.timer = time.AfterFunc(firstByte, func() {
		b.expired.Store(true)
		abort()
	})
	return b
}

func (b *watchedBody) stop() { b.timer.Stop() }

// Read returns once it has a line's end or p is full. The scanners above it
// start over after every read, so small reads would make a long line quadratic.
func (b *watchedBody) Read(p []byte) (int, error) {
	filled := 0
	for filled < len(p) {
		n, err := b.source.Read(p[filled:])
		chunk := p[filled : filled+n]
		filled += n
		b.size += n
		switch {
		case b.size > maxReplyBytes:
			return 0, errTooLarge
		case errors.Is(err, io.EOF):
			return filled, io.EOF
		case err != nil:
			return filled, b.explain(err)
		}
		b.timer.Reset(b.idle)
		if bytes.ContainsAny(chunk, "\r\n") {
			break
		}
	}
	return filled, nil
}

// explain names the time-out behind err, if there was one.
func (b *watchedBody) explain(err error) error {
	switch {
	case !b.expired.Load():
		return err
	case b.size == 0:
		return fmt.Errorf("no answer within %v", b.firstByte)
	default:
		return fmt.Errorf("the reply stalled for %v", b.idle)
	}
}

// drain reads what follows the last event, so that the connection can be reused.
func (b *watchedBody) drain() {
	b.timer.Reset(drainTimeout)
	_, _ = io.Copy(io.Discard, b.source)
}

// A framing is a way to cut a stream into events.
type framing struct {
	// opens tells a stream from a web page or a JSON document sent with status
	// 200. It goes by the first byte, since servers mislabel their streams.
	opens  func(first byte) bool
	events func(io.Reader) iter.Seq2[[]byte, error]
}

var (
	serverSentEvents = framing{
		opens:  func(first byte) bool { return first != '{' && first != '[' && first != '<' },
		events: readEvents,
	}
	jsonLines = framing{
		opens:  func(first byte) bool { return first == '{' || first <= ' ' },
		events: readLines,
	}
)

func readEvents(r io.Reader) iter.Seq2[[]byte, error] {
	// Some servers leave out the blank line after their last event.
	r = io.MultiReader(r, strings.NewReader("\n\n"))
	return func(yield func([]byte, error) bool) {
		for event, err := range sse.Read(r, &sse.ReadConfig{MaxEventSize: 2 * maxReplyBytes}) {
			if !yield([]byte(event.Data), err) {
				return
			}
		}
	}
}

func readLines(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewReader(r)
		for {
			line, err := lines.ReadBytes('\n')
			if errors.Is(err, io.EOF) {
				yield(line, nil)
				return
			}
			if !yield(line, err) || err != nil {
				return
			}
		}
	}
}
