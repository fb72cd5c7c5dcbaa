package frontmatter

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func mustParse(t *testing.T, text string) *Document {
	t.Helper()
	doc, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return doc
}

func TestSavedFormsReadAlike(t *testing.T) {
	const clean = "---\ndescription: \"Crème\n  brûlée\"\nversion: 1.10\ntools:\n  - a/b\n---\n\n  One.\n\n---\n\nTwo.\n"
	want := &Document{
		Fields: []Field{
			{"description", Value{Kind: Text, Line: 2, Text: "Crème brûlée"}},
			{"version", Value{Kind: Text, Line: 4, Text: "1.10", Literal: "1.1"}},
			{"tools", Value{Kind: List, Line: 5, Items: []Value{{Kind: Text, Line: 6, Text: "a/b"}}}},
		},
		Body: "  One.\n\n---\n\nTwo.",
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean":            clean,
		"BOM and CRLF":     "\ufeff" + crlf,
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":         little,
		"UTF-16BE":         big,
		"spaces on fences": strings.Replace(clean, "---\n", "--- \t\n", 2),
		"tabs":             strings.Replace(clean, "  - a/b", "\t- a/b", 1),
		"no final newline": strings.TrimSuffix(clean, "\n"),
	} {
		if diff := cmp.Diff(want, mustParse(t, text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestUnquotedDescriptionIsReadWhole(t *testing.T) {
	const dialogue = "Books trips. Examples:\\n<example>\nContext: a weekend\nuser: \"Where to?\"\n" +
		"<commentary>\nNote: go by train\n</commentary>\n</example>\n\n<example>\nassistant: Ghent\n</example>"
	tests := []struct {
		written, want string
		repairs       int
	}{
		{"Plain, as in C#.", "Plain, as in C#.", 0},
		{"Runs on\n  two lines", "Runs on two lines", 0},
		{`"Quoted: yes" # comment`, "Quoted: yes", 0},
		{"Plain\n  # comment", "Plain", 0},
		{`Use when: it says "hi" \o/`, `Use when: it says "hi" \o/`, 1},
		{"Fixes bug #7 only", "Fixes bug #7 only", 1},
		{"#1 helper", "#1 helper", 1},
		{"[Draft] `go vet` runner", "[Draft] `go vet` runner", 1},
		{"Covers: pumps,\n  valves", "Covers: pumps,\nvalves", 1},
		{dialogue, dialogue, 1},
	}
	for _, tt := range tests {
		doc := mustParse(t, "\n---\ndescription: "+tt.written+"\ndisallowed_tools: a/b\n---\n")
		want := []Field{
			{"description", Value{Kind: Text, Line: 3, Text: tt.want}},
			{"disallowed_tools", Value{Kind: Text, Line: 4 + strings.Count(tt.written, "\n"), Text: "a/b"}},
		}
		if diff := cmp.Diff(want, doc.Fields); diff != "" || len(doc.Repairs) != tt.repairs {
			t.Errorf("%q: repairs %v, want %d; (-want +got):\n%s", tt.written, doc.Repairs, tt.repairs, diff)
		}
	}
}

func TestRepairNeverSwallowsASetting(t *testing.T) {
	for _, head := range []string{
		"description: Use when: asked\n  disallowed_tools: [a/b]",
		"description: Use when: asked\n  disallowed_tools:[a/b]",
		"description: Use when: asked\ndisallowed_tools [a/b]",
		"description: See: <example>\nDisallowed tools: a/b\ncolor: </example>",
		"description: See: <example>\ndisalowed_tools: a/b\ncolor: </example>",
	} {
		doc, err := Parse([]byte("---\n" + head + "\n---\n"))
		if err == nil && strings.Contains(doc.Fields[0].Text, "a/b") {
			t.Errorf("%q: the description became %q", head, doc.Fields[0].Text)
		}
	}
}

func TestFaultsNameTheirLineAndQuoteNoValue(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	tests := []struct {
		head, want string
		line       int
	}{
		{"a: 1\nb: [x, y\nc: 2", "invalid YAML", 3},
		{"description: One: two\n  three\nb: 'x\nc: 2", "invalid YAML", 4},
		{"a: 1\nb: 2\na: hunter2", "already set on line 2", 4},
		{"a: *hunter2", "starts with *", 2},
		{"a:\n  - !hunter2", "starts with !", 3},
		{"a: {{hunter2}}", "key must be text", 2},
		{"a:hunter2", "space after the colon", 2},
		{"a: 1\nb: caf\xe9", "UTF-8", 3},
		{"a: 1\nb:\u00a0c\nd: 2", "no-break space", 3},
		{"a: 1\nb: \x1b[0m", "control character", 3},
		{"a: &a [*a]", "aliases", 2},
		{bomb, "aliases", 2},
	}
	for _, tt := range tests {
		_, err := Parse([]byte("---\n" + tt.head + "\n---\n"))
		fault, ok := errors.AsType[*Error](err)
		if !ok || fault.Line != tt.line || !strings.Contains(fault.Message, tt.want) || strings.Contains(fault.Message, "hunter2") {
			t.Errorf("%.40q: got %v, want %q at line %d", tt.head, err, tt.want, tt.line)
		}
	}
}

func TestFences(t *testing.T) {
	for _, text := range []string{"", "# Title\n\n---\na: b\n---\n", "----\na: b\n---\n"} {
		if _, err := Parse([]byte(text)); !errors.Is(err, ErrNone) {
			t.Errorf("%q: got %v, want ErrNone", text, err)
		}
	}
	if _, err := Parse([]byte("---\na: b\n")); err == nil || !strings.Contains(err.Error(), "never closed") {
		t.Errorf("an unclosed frontmatter gave %v", err)
	}
	if doc := mustParse(t, "---\na: |\n  ---\n---\nbody"); doc.Fields[0].Text != "---\n" || doc.Body != "body" {
		t.Errorf("an indented rule closed the frontmatter: %+v", doc)
	}
}

func TestMergeKeysYieldToOwnKeys(t *testing.T) {
	doc, err := ParseYAML([]byte("---\nbase: &base {a: 1, b: 2}\nuse:\n  <<: *base\n  a: 3\n---\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := []Field{{"a", Value{Kind: Text, Line: 5, Text: "3", Literal: "3"}}, {"b", Value{Kind: Text, Line: 2, Text: "2", Literal: "2"}}}
	if diff := cmp.Diff(want, doc.Fields[1].Fields); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNamesSplitOutsideParentheses(t *testing.T) {
	for written, want := range map[string]string{
		"Read, Agent(a, b),x/y,": "Read|Agent(a, b)|x/y",
		"[a/b, 'c/d, e/f']":      "a/b|c/d|e/f",
		"|\n  a/b\n  c/d":        "a/b|c/d",
		"*":                      "*",
		"":                       "",
	} {
		names, ok := mustParse(t, "---\ntools: "+written+"\n---\n").Fields[0].Names()
		var got []string
		for _, name := range names {
			got = append(got, name.Text)
		}
		if !ok || strings.Join(got, "|") != want {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("---\nname: a\ndescription: b: c #d\nuser: e\n</example>\ntools: *\n---\nbody")
	f.Add("\ufeff---\r\na: &x {b: [1, ~]}\r\nc:\r\n\t<<: *x\r\n---")
	f.Add("\xff\xfe-\x00-\x00-\x00\n\x00-\x00-\x00-\x00")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func([]byte) (*Document, error){Parse, ParseYAML} {
			doc, err := parse([]byte(text))
			if fault, ok := errors.AsType[*Error](err); errors.Is(err, ErrNone) || ok && fault.Line >= 1 {
				continue
			} else if err != nil {
				t.Fatalf("an error with no line: %v", err)
			}
			keys := map[string]bool{}
			for _, field := range doc.Fields {
				if keys[field.Key] || field.Line < 1 {
					t.Fatalf("a repeated key or no line: %+v", field)
				}
				keys[field.Key] = true
			}
		}
	})
}

// Whatever one line of description holds, the keys after it are read as written.
func FuzzDescription(f *testing.F) {
	f.Add("Use when: asked #1")
	f.Add("[x] </example> \\")
	f.Fuzz(func(t *testing.T, description string) {
		if strings.ContainsAny(description, "\r\n") {
			t.Skip()
		}
		doc, err := Parse([]byte("---\ndescription: " + description + "\ndisallowed_tools: a/b\n---\n"))
		if err != nil {
			return
		}
		if last := doc.Fields[len(doc.Fields)-1]; last.Key != "disallowed_tools" || last.Text != "a/b" {
			t.Fatalf("the last field is %+v", last)
		}
	})
}
