package providers

import (
	"encoding/json"
	"fmt"
)

// fields is a JSON object of the provider's that is kept for replay. Its values
// stay encoded, so that unknown ones and large numbers go back as they came.
type fields map[string]json.RawMessage

func (f fields) set(name string, value any) { f[name] = mustJSON(value) }

// mustJSON encodes a value made only of strings, numbers and checked JSON.
func mustJSON(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("providers: encode %T: %v", value, err))
	}
	return data
}

// looseText is a value that servers send as a string or as other JSON, which
// then stands as its own text. Null is empty.
type looseText string

func (t *looseText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || isNull(data) {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = looseText(data)
	return nil
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// parse decodes part of a stream into each of the targets.
func parse(data []byte, targets ...any) error {
	for _, target := range targets {
		if err := json.Unmarshal(data, target); err != nil {
			return fmt.Errorf("malformed stream: %w", err)
		}
	}
	return nil
}
