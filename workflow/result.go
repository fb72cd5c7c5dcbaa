package workflow

import (
	"encoding/json"
	"fmt"
	"strings"

	"errand/providers"
)

const (
	// MaxResultBytes bounds a tool result's text.
	MaxResultBytes = 128 << 10
	// maxImageBytes bounds the pictures of one result. In base64 it is the 5 MB
	// past which a provider would refuse the whole conversation.
	maxImageBytes = 3_750_000
	// maxErrorBytes bounds what a provider or a child says about a failure.
	maxErrorBytes = 8 << 10
)

// result turns an answer into the text and the pictures that the journal keeps
// and the model sees.
func (t *turn) result(answer Answer) (text, images string) {
	text = t.clean(answer.Text, t.resultLimit())
	var kept []providers.Image
	room := maxImageBytes
	for _, image := range answer.Images {
		if len(image.Data) > room {
			text += fmt.Sprintf("\n[left out: a picture of %d bytes, since a result may have %d]", len(image.Data), maxImageBytes)
			continue
		}
		kept, room = append(kept, image), room-len(image.Data)
	}
	if len(kept) == 0 {
		return text, ""
	}
	encoded, _ := json.Marshal(kept) // strings and bytes always encode
	return text, string(encoded)
}

// resultLimit is a quarter of a known context window.
func (t *turn) resultLimit() int {
	if t.agent == nil || window(t.model()) == 0 {
		return MaxResultBytes
	}
	return min(window(t.model())*bytesPerToken/4, MaxResultBytes)
}

// clean masks a text before it cuts it, so that no half of a secret is left.
func (t *turn) clean(text string, limit int) string {
	if t.mask != nil {
		text = t.mask(text)
	}
	return cut(text, limit)
}

// cut shortens a text to about limit bytes, notice included.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	notice := fmt.Sprintf("\n[cut: truncated to fit %d bytes, from %d]", limit, len(text))
	return strings.ToValidUTF8(text[:max(0, limit-len(notice))], "") + notice
}
