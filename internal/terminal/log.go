package terminal

import (
	"context"
	"log/slog"
	"strings"
	"sync"
)

// Logger returns a log that shows warnings and errors as notes, each once: a
// server that is skipped in one turn of a chat is skipped in all.
func (s *Screen) Logger() *slog.Logger { return slog.New(&notes{screen: s}) }

// notes leaves out the attributes and groups that a logger adds to every record.
type notes struct {
	screen *Screen
	shown  sync.Map
}

func (n *notes) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (n *notes) WithAttrs([]slog.Attr) slog.Handler               { return n }
func (n *notes) WithGroup(string) slog.Handler                    { return n }

func (n *notes) Handle(_ context.Context, record slog.Record) error {
	var details []string
	record.Attrs(func(attr slog.Attr) bool {
		details = append(details, attr.Key+": "+attr.Value.String())
		return true
	})
	text := record.Message
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	if _, again := n.shown.LoadOrStore(text, true); !again {
		n.screen.Note("  warning: %s", text)
	}
	return nil
}
