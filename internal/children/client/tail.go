package client

import (
	"strings"

	"errand/internal/secret"
)

const (
	// maxQuoteBytes and maxQuoteLines bound what an error quotes of a child's output.
	maxQuoteBytes = 2048
	maxQuoteLines = 20
	// escapeGrowth is the most that an escape, such as \u0026, lengthens a byte.
	escapeGrowth = 6
)

// tail keeps the end of a stream. It masks before it cuts, because the half of
// a secret that a cut leaves would no longer be recognised.
type tail struct {
	secrets []string
	// margin is kept beyond the quote, and fits any spelling of any secret.
	margin  int
	kept    []byte
	dropped bool
}

func newTail(secrets []string) *tail {
	t := &tail{secrets: secrets}
	for _, value := range secrets {
		t.margin = max(t.margin, escapeGrowth*len(value))
	}
	return t
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if size := t.margin + maxQuoteBytes; len(t.kept) > 2*size {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-size:]...)
		t.dropped = true
	}
	return len(p), nil
}

// String returns the last lines. It must not overlap a Write.
func (t *tail) String() string {
	masker := secret.NewMasker(t.secrets...)
	text := masker.Mask(string(t.kept))
	if t.dropped {
		// Skip the margin, which may begin inside a secret. If it also ends
		// inside one, the two texts part where that one is masked.
		margin := masker.Mask(string(t.kept[:t.margin]))
		for margin != "" && text != "" && margin[0] == text[0] {
			margin, text = margin[1:], text[1:]
		}
	}
	text = strings.TrimSpace(text)
	lines := strings.Split(text[max(0, len(text)-maxQuoteBytes):], "\n")
	lines = lines[max(0, len(lines)-maxQuoteLines):]
	return strings.ToValidUTF8(strings.Join(lines, "\n"), "")
}
