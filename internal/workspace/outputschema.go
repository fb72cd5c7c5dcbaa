package workspace

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"errand/internal/workspace/frontmatter"
)

var (
	// The keywords whose schemas apply to the same value as their parent does.
	inPlaceKeywords = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}
	// The keywords that map names to schemas.
	namedKeywords = []string{"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"}
	// All the keywords that hold schemas.
	nestingKeywords = sortedSet(slices.Concat(inPlaceKeywords, namedKeywords, []string{
		"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
		"additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema",
	}))

	keywordSchema = schema{
		keys: slices.Concat(nestingKeywords, []string{
			"$schema", "$id", "$ref", "$anchor", "$dynamicRef", "$dynamicAnchor", "$comment",
			"type", "enum", "const", "required", "dependentRequired",
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern",
			"minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties",
			"title", "description", "default", "examples", "format", "deprecated", "readOnly", "writeOnly",
			"contentEncoding", "contentMediaType",
		}),
		ignored:   []string{"example"},
		misplaced: grantKeys,
		place:     topLevel,
	}

	jsonTypes = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	// schemaVersions are those that the validator knows.
	schemaVersions = []string{
		"https://json-schema.org/draft/2020-12/schema",
		"http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft-07/schema#",
	}
	pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")
)

// readOutputSchema returns a schema against which any answer can be validated.
func readOutputSchema(agent section) json.RawMessage {
	const key = "output_schema"
	if !agent.has(key) {
		return nil
	}
	value := agent.values[key]
	if len(value.Fields) == 0 {
		agent.errorf(value.Line, "%s must be a JSON Schema written in place, as YAML or unquoted JSON, such as {type: object}", key)
		return nil
	}
	errorsBefore := len(agent.errors)
	walk := schemaWalk{report: agent.report, next: map[string][]string{}, state: map[string]visit{}}
	walk.check(value, "#")
	if slices.ContainsFunc(slices.Sorted(maps.Keys(walk.next)), walk.loops) {
		agent.errorf(value.Line, "%s has a $ref that leads back to itself for the same value: remove the loop", key)
	}
	if len(agent.errors) > errorsBefore {
		return nil
	}

	data := value.JSON()
	var parsed jsonschema.Schema
	err := json.Unmarshal(data, &parsed)
	if err == nil {
		_, err = parsed.Resolve(nil)
	}
	if err != nil {
		agent.errorf(value.Line, "%s is not a valid JSON Schema: %s", key, quote(err.Error()))
		return nil
	}
	return data
}

// visit is how far the search for a loop has come with a schema.
type visit int

const (
	entered visit = iota + 1
	cleared
)

// schemaWalk finds the mistakes that the validator would pass over, or hang on.
type schemaWalk struct {
	*report
	// next maps a schema's pointer to those of the schemas that apply with it.
	next  map[string][]string
	state map[string]visit
}

func (w schemaWalk) check(value frontmatter.Value, pointer string) {
	if value.Kind == frontmatter.Null {
		w.errorf(value.Line, "a schema is empty: give it a type, or write {} for any value")
	}
	fields := keywordSchema.child(w.report, value)
	w.checkType(fields)
	if version := fields.text("$schema"); version != "" && !slices.Contains(schemaVersions, version) {
		w.errorf(fields.line("$schema"), "$schema must be %s or %s: change or remove it", schemaVersions[0], schemaVersions[1])
	}
	if fields.has("$dynamicRef") || fields.has("$id") && pointer != "#" {
		w.errorf(value.Line, `$dynamicRef and an inner $id are not supported: use $ref: "#/$defs/NAME"`)
	}
	if _, isRef := fields.values["$ref"]; isRef {
		target, err := url.PathUnescape(fields.text("$ref"))
		if err != nil || target != "#" && !strings.HasPrefix(target, "#/") {
			w.errorf(fields.line("$ref"), `$ref must point into this schema, in quotes, as "#/$defs/NAME" does`)
		}
		w.next[pointer] = append(w.next[pointer], target)
	}
	for _, keyword := range nestingKeywords {
		for _, child := range subschemas(keyword, fields.values[keyword]) {
			inner := pointer + "/" + keyword + child.Key
			w.check(child.Value, inner)
			if slices.Contains(inPlaceKeywords, keyword) {
				w.next[pointer] = append(w.next[pointer], inner)
			}
		}
	}
}

func (w schemaWalk) checkType(fields section) {
	value, stated := fields.values["type"]
	types := value.Items
	if stated && value.Kind != frontmatter.List {
		types = []frontmatter.Value{value}
	}
	for _, name := range types {
		if !slices.Contains(jsonTypes, name.Text) {
			w.errorf(name.Line, `type must be object, array, string, number, integer, boolean or "null", the last in quotes`)
		}
	}
}

// subschemas returns the schemas under a keyword, keyed by the rest of their pointers.
func subschemas(keyword string, value frontmatter.Value) []frontmatter.Field {
	var children []frontmatter.Field
	switch {
	case slices.Contains(namedKeywords, keyword):
		for _, field := range value.Fields {
			children = append(children, frontmatter.Field{Key: "/" + pointerEscapes.Replace(field.Key), Value: field.Value})
		}
	case value.Kind == frontmatter.Map:
		children = append(children, frontmatter.Field{Value: value})
	default:
		for i, item := range value.Items {
			children = append(children, frontmatter.Field{Key: "/" + strconv.Itoa(i), Value: item})
		}
	}
	return children
}

func (w schemaWalk) loops(pointer string) bool {
	if state, seen := w.state[pointer]; seen {
		return state == entered
	}
	w.state[pointer] = entered
	found := slices.ContainsFunc(w.next[pointer], w.loops)
	w.state[pointer] = cleared
	return found
}
