package frontmatter

import (
	"slices"
	"strings"
)

// Kind is the shape of a [Value].
type Kind int

// The kinds. Numbers and booleans are Text.
const (
	Null Kind = iota
	Text
	List
	Map
)

// Value is a JSON value, or a YAML value with its aliases and merge keys resolved.
type Value struct {
	Kind Kind
	// Line is where the value starts or, in a [Field], where its key is.
	Line int
	Text string
	// Literal is the JSON of a Text that was written as a number or a boolean.
	Literal string
	Items   []Value
	Fields  []Field
}

// Field is one entry of a mapping.
type Field struct {
	Key string
	Value
}

// Bool reads true, yes or on, and their opposites, in any case.
func (v Value) Bool() (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(v.Text)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Names reads a list of names, written as a YAML list or as text with commas
// or line breaks between them. A comma inside parentheses, as in Agent(a, b),
// separates nothing. It is not ok if the value has any other shape.
func (v Value) Names() (names []Value, ok bool) {
	items := []Value{v}
	if v.Kind == List {
		items = v.Items
	}
	if slices.ContainsFunc(items, func(item Value) bool { return item.Kind == List || item.Kind == Map }) {
		return nil, false
	}
	for _, item := range items {
		for _, name := range splitNames(item.Text) {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, Value{Kind: Text, Line: item.Line, Text: name})
			}
		}
	}
	return names, true
}

func splitNames(text string) []string {
	var names []string
	start, depth := 0, 0
	for i, r := range text {
		switch {
		case r == '(':
			depth++
		case r == ')' && depth > 0:
			depth--
		case depth == 0 && (r == ',' || r == '\n'):
			names = append(names, text[start:i])
			start = i + 1
		}
	}
	return append(names, text[start:])
}
