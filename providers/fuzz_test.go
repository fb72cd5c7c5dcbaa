package providers

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// FuzzStreams checks that any stream gives a classified error, or a reply that
// keeps the promises of [Reply] and can be sent back.
func FuzzStreams(f *testing.F) {
	for _, tc := range quirks {
		f.Add(tc.stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		for name, wire := range wires {
			req := newRequest(name, "https://models.test")
			reply, err := decode(wire, req, strings.NewReader(stream))
			if err != nil {
				if got := classify(req, err); got.Class == 0 || got.Message == "" || len(got.Message) > 2*maxQuoteBytes {
					t.Fatalf("%s: %#v", name, got)
				}
				continue
			}
			if isBlank(reply.Text) && len(reply.Calls) == 0 || reply.Raw != nil && !json.Valid(reply.Raw) {
				t.Fatalf("%s: %+v", name, reply)
			}
			seen := map[string]bool{}
			for _, call := range reply.Calls {
				if seen[call.ID] || !isPortable(call.ID) || reply.Raw != nil && !bytes.Contains(reply.Raw, []byte(call.ID)) {
					t.Fatalf("%s: id %q in %+v", name, call.ID, reply)
				}
				seen[call.ID] = true
			}
			if _, err := encode(wire, answered(req, reply)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
	})
}
