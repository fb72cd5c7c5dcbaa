package frontmatter

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/tabindent"
)

const (
	// maxDepth bounds nesting, and so ends an alias that contains itself.
	maxDepth = 32
	// maxAliasGrowth is how many bytes aliases may add to a file.
	maxAliasGrowth = 64 << 10
)

// invisible matches a control character, or a no-break space in an indentation
// or after a key.
var invisible = regexp.MustCompile(`(?m)[\x00-\x08\x0b-\x1f\x7f]|^[ \t]*([\w-]+:|-)?\x{a0}`)

func parseFields(text string) ([]Field, error) {
	var documents []yaml.Node
	err := yaml.Load([]byte(text), &documents, yaml.WithAllDocuments(), yaml.WithPlugin(tabindent.New()))
	if err != nil {
		return nil, syntaxError(err, text)
	}
	r := resolver{budget: 2*len(text) + maxAliasGrowth}
	var fields []Field
	for _, document := range documents {
		root, err := r.value(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case root.Kind == Null:
		case root.Kind != Map:
			return nil, &Error{root.Line, `expected lines of "key: value", with a space after the colon`}
		case fields != nil:
			return nil, &Error{root.Line, "a second YAML document starts here: remove the line that divides them"}
		default:
			fields = root.Fields
		}
	}
	return fields, nil
}

func syntaxError(err error, text string) *Error {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{1, "invalid YAML: " + err.Error()}
	}
	// A character that no editor shows is the likeliest cause, and the hardest to find.
	if match := invisible.FindStringIndex(text); match != nil {
		return &Error{strings.Count(text[:match[0]], "\n") + 1,
			"invalid YAML: the line has a no-break space or a control character; retype it with ordinary spaces"}
	}
	line, message := max(cause.Mark.Line, 1), cause.Message
	if strings.HasPrefix(message, "unknown anchor") {
		message = "a value starts with *" // the library's words would quote it
	}
	// An unclosed bracket or quote, or a missing colon, is noticed lines later.
	if opened := cause.ContextMark.Line; opened > 0 && !strings.Contains(cause.ContextMsg, "block") {
		line, message = opened, message+" "+cause.ContextMsg
	}
	return &Error{line, "invalid YAML: " + message +
		"; check the indentation, brackets and quotes, and quote a value that holds any of : # { } [ ] *"}
}

// resolver turns YAML nodes into values, within a budget of bytes and nodes.
type resolver struct {
	budget int
}

func (r *resolver) value(node *yaml.Node, depth int) (Value, error) {
	r.budget -= 1 + len(node.Value)
	if r.budget < 0 || depth > maxDepth {
		return Value{}, &Error{node.Line, "the YAML nests too deeply or repeats too much through aliases: simplify it"}
	}
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.ShortTag(), "!!") {
		return Value{}, &Error{node.Line, "YAML drops a word that starts with !: put the value in quotes"}
	}
	value := Value{Line: node.Line}
	var err error
	switch {
	case node.Kind == yaml.AliasNode:
		return r.value(node.Alias, depth+1)
	case node.Kind == yaml.SequenceNode:
		value.Kind = List
		value.Items, err = r.values(node.Content, depth+1)
	case node.Kind == yaml.MappingNode:
		value.Kind = Map
		value.Fields, err = r.fields(node, depth+1)
	case node.ShortTag() != "!!null":
		value.Kind, value.Text, value.Literal = Text, node.Value, literal(node)
	}
	return value, err
}

// literal returns a number or a boolean as JSON, and "" for any other scalar.
func literal(node *yaml.Node) string {
	if !slices.Contains([]string{"!!int", "!!float", "!!bool"}, node.ShortTag()) {
		return ""
	}
	var scalar any
	if node.Decode(&scalar) != nil {
		return ""
	}
	data, _ := json.Marshal(scalar) // infinity and NaN stay text
	return string(data)
}

func (r *resolver) values(nodes []*yaml.Node, depth int) ([]Value, error) {
	values := make([]Value, len(nodes))
	for i, node := range nodes {
		var err error
		if values[i], err = r.value(node, depth); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (r *resolver) fields(mapping *yaml.Node, depth int) ([]Field, error) {
	values, err := r.values(mapping.Content, depth)
	if err != nil {
		return nil, err
	}
	var own, merged []Field
	lines := map[string]int{}
	for i := 0; i+1 < len(values); i += 2 {
		key, value := values[i], values[i+1]
		if key.Kind != Text {
			return nil, &Error{key.Line, "a key must be text: put a value that starts with { in quotes"}
		}
		if first, repeated := lines[key.Text]; repeated {
			return nil, &Error{key.Line, fmt.Sprintf("this key is already set on line %d: join the two", first)}
		}
		lines[key.Text] = key.Line
		if key.Text == "<<" {
			for _, source := range append(value.Items, value) {
				merged = append(merged, source.Fields...)
			}
			continue
		}
		value.Line = key.Line
		own = append(own, Field{key.Text, value})
	}
	for _, field := range merged {
		if _, overridden := lines[field.Key]; !overridden {
			lines[field.Key] = field.Line
			own = append(own, field)
		}
	}
	return own, nil
}
