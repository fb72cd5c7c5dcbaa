package frontmatter

import "testing"

func TestDescriptionsInAListAreReadWhole(t *testing.T) {
	doc, err := ParseYAML([]byte(`subagents:
  - description: Fixes issue #12 fast
    system_prompt: |
      description: left: as it is
  - name: b
    description: Café: x
`))
	if err != nil {
		t.Fatal(err)
	}
	first, second := doc.Fields[0].Items[0].Fields, doc.Fields[0].Items[1].Fields
	got := [3]string{first[0].Text, first[1].Text, second[1].Text}
	if want := [3]string{"Fixes issue #12 fast", "description: left: as it is\n", "Café: x"}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(doc.Repairs) != 2 || doc.Repairs[1].Line != 6 {
		t.Errorf("the repairs are %v", doc.Repairs)
	}
}
