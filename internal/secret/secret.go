// Package secret recognises the names of secrets and hides their values in text.
package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Placeholder is what stands in for a secret.
const Placeholder = "[secret]"

// minLength is the size of the shortest value worth hiding. Anything shorter
// occurs by chance, and masking it would only garble the text.
const minLength = 4

// A Masker hides a fixed set of values. It is safe for concurrent use, and a
// nil Masker hides nothing.
type Masker struct {
	forms []string
}

// NewMasker returns a Masker for the values, as they are and as JSON and URLs
// escape them. Values under four bytes are ignored.
func NewMasker(values ...string) *Masker {
	var forms []string
	for _, value := range values {
		// A key read from a file often ends in a newline that its echo lacks.
		if value = strings.TrimSpace(value); len(value) >= minLength {
			forms = append(forms, spellings(value)...)
		}
	}
	slices.Sort(forms)
	return &Masker{forms: slices.Compact(forms)}
}

func spellings(value string) []string {
	query := url.QueryEscape(value)
	plainJSON := jsonEscape(value, false)
	return []string{
		value,
		plainJSON,
		strings.ReplaceAll(plainJSON, "/", `\/`),
		jsonEscape(value, true),
		query,
		strings.ReplaceAll(query, "+", "%20"),
		url.PathEscape(value),
	}
}

func jsonEscape(value string, html bool) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(html)
	_ = encoder.Encode(value) // a string always encodes
	return strings.TrimSuffix(quoted.String()[1:], "\"\n")
}

// Mask replaces each value in text with [Placeholder]. Values that overlap are
// replaced as one, so a short one never leaves part of a longer one showing.
func (m *Masker) Mask(text string) string {
	if m == nil {
		return text
	}
	spans := m.find(text)
	if len(spans) == 0 {
		return text
	}
	var masked strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			masked.WriteString(text[done:s.start])
			masked.WriteString(Placeholder)
		}
		done = max(done, s.end)
	}
	masked.WriteString(text[done:])
	return masked.String()
}

type span struct{ start, end int }

// find returns where the values occur in text, from left to right.
func (m *Masker) find(text string) []span {
	var spans []span
	for _, form := range m.forms {
		for from := 0; ; {
			i := strings.Index(text[from:], form)
			if i < 0 {
				break
			}
			start := from + i
			from = start + len(form)
			spans = append(spans, span{start, from})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}
