// Package terminal is errand's conversation with a person: a turn's progress,
// the question whether a call may be sent, and the chat.
package terminal

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Keyboard reads standard input. A read can be given up without losing what it
// would have got, which a plain read of a terminal cannot.
type Keyboard struct {
	// ctx bounds the reads of the line that is being asked for.
	ctx     context.Context
	reading chan chunk // not nil while a read of stdin is outstanding
	unread  []byte

	lines  *bufio.Reader
	editor *term.Terminal
}

type chunk struct {
	data []byte
	err  error
}

// NewKeyboard reads nothing until it is asked for a line.
func NewKeyboard() *Keyboard {
	k := &Keyboard{}
	k.lines = bufio.NewReader(k)
	k.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{clearOnCtrlC{k.lines}, os.Stderr}, "")
	return k
}

// Interactive reports whether a person can see a question and answer it.
func Interactive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

func (k *Keyboard) Read(p []byte) (int, error) {
	if len(k.unread) == 0 {
		if k.reading == nil {
			k.reading = make(chan chunk, 1)
			go func(done chan<- chunk) {
				data := make([]byte, 4096)
				n, err := os.Stdin.Read(data)
				done <- chunk{data[:n], err}
			}(k.reading)
		}
		select {
		case got := <-k.reading:
			k.reading, k.unread = nil, got.data
			if len(got.data) == 0 {
				return 0, got.err
			}
		case <-k.ctx.Done():
			return 0, k.ctx.Err()
		}
	}
	n := copy(p, k.unread)
	k.unread = k.unread[n:]
	return n, nil
}

// line reads a line as the terminal itself edits it.
func (k *Keyboard) line(ctx context.Context) (string, error) {
	k.ctx = ctx
	line, err := k.lines.ReadString('\n')
	if errors.Is(err, io.EOF) && line != "" {
		err = nil
	}
	return strings.TrimSpace(line), err
}

// edit reads a message with line editing and history. Pasted lines join the
// message until Enter is typed.
func (k *Keyboard) edit(ctx context.Context) (string, error) {
	stdin := int(os.Stdin.Fd())
	before, err := term.MakeRaw(stdin)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(stdin, before) }()
	if width, height, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		_ = k.editor.SetSize(width, height)
	}
	k.editor.SetBracketedPasteMode(true)
	defer k.editor.SetBracketedPasteMode(false)

	k.ctx = ctx
	var message strings.Builder
	for prompt := "> "; ; prompt = "… " {
		k.editor.SetPrompt(prompt)
		line, err := k.editor.ReadLine()
		message.WriteString(line + "\n")
		if !errors.Is(err, term.ErrPasteIndicator) {
			return strings.TrimSpace(message.String()), err
		}
	}
}

// clearOnCtrlC turns Ctrl-C, which the editor takes for the end of the input,
// into the keys that clear the line.
type clearOnCtrlC struct{ keys io.Reader }

func (c clearOnCtrlC) Read(p []byte) (int, error) {
	const ctrlC, endThenClear = "\x03", "\x05\x15"
	n, err := c.keys.Read(p[:max(1, len(p)/2)])
	return copy(p, bytes.ReplaceAll(p[:n], []byte(ctrlC), []byte(endThenClear))), err
}
