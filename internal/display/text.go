// Package display writes the journal's contents for people and their tools.
// What models and tools wrote stays text: it cannot drive a terminal, or become
// a formula in a spreadsheet.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text spells out the characters that a terminal would obey. Newlines and tabs stay.
func Text(text string) string {
	return spellOut(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) string {
		if r < utf8.RuneSelf {
			return fmt.Sprintf(`\x%02x`, r)
		}
		return fmt.Sprintf(`\u%04x`, r)
	})
}

// Line is [Text] on one line of at most limit characters.
func Line(text string, limit int) string {
	line := Text(strings.Join(strings.Fields(text), " "))
	if utf8.RuneCountInString(line) > limit {
		return fmt.Sprintf("%.*s…", limit-1, line)
	}
	return line
}

// JSON writes a value on one line, losing nothing.
func JSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder leaves DEL, the C1 controls and direction marks as they are.
	_, err := io.WriteString(w, spellOut(encoded.String(), func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	return err
}

// spellOut also replaces invalid bytes, which may be C1 controls.
func spellOut(text string, spell func(rune) string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		reorders := '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
		if unicode.IsControl(r) && r != '\n' && r != '\t' || reorders {
			out.WriteString(spell(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
