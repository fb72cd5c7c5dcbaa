package workflow

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// parse returns the JSON of an answer that has the type. Without a type, any
// answer will do and there is no JSON.
func (o *Output) parse(answer string) (string, error) {
	if o == nil {
		return "", nil
	}
	answer = strings.TrimSpace(answer)
	if fenced, ok := strings.CutPrefix(answer, "```"); ok { // as models often write JSON
		answer = strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```")
	}
	var value bytes.Buffer
	if err := json.Compact(&value, []byte(answer)); err != nil {
		return "", errors.New("it is not JSON: " + err.Error())
	}
	if err := o.Validate(value.Bytes()); err != nil {
		return "", errors.New(cut(err.Error(), maxErrorBytes))
	}
	return value.String(), nil
}

// instructions states the type in the prompt too, since not every wire can ask for it.
func (o *Output) instructions() string {
	return "\n\nYour final answer must be one JSON value and nothing else. It must fit this JSON Schema:\n" + string(o.Schema)
}

func correction(problem string) string {
	return "Your answer does not fit the JSON Schema: " + problem + "\nAnswer again, with the corrected JSON and nothing else."
}
