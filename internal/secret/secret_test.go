package secret_test

import (
	"testing"

	"errand/internal/secret"
)

func TestMaskHidesEverySpelling(t *testing.T) {
	tests := []struct {
		name       string
		values     []string
		text, want string
	}{
		{"each occurrence", []string{"hunter2"}, "hunter2, hunter2!", "[secret], [secret]!"},
		{"longest first", []string{"abcd", "abcdefgh"}, "abcdefgh abcd", "[secret] [secret]"},
		{"overlapping", []string{"xxab", "abcdefgh"}, "<xxabcdefgh>", "<[secret]>"},
		{"JSON", []string{`a"b<c\d`}, `{"k":"a\"b<c\\d"}`, `{"k":"[secret]"}`},
		{"JSON safe for HTML", []string{"a<b&c"}, `a\u003cb\u0026c`, "[secret]"},
		{"JSON with escaped slashes", []string{"ab/cd"}, `ab\/cd`, "[secret]"},
		{"URL", []string{"p w/d+="}, "p+w%2Fd%2B%3D p%20w%2Fd%2B%3D p%20w%2Fd+=", "[secret] [secret] [secret]"},
		{"trailing newline", []string{"hunter2\n"}, "bad key hunter2.", "bad key [secret]."},
		{"short values", []string{"", "abc"}, "abc", "abc"},
		{"the placeholder is not masked again", []string{"hunter2", "secret"}, "hunter2", "[secret]"},
	}
	for _, tt := range tests {
		if got := secret.NewMasker(tt.values...).Mask(tt.text); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestNamedGoesByWords(t *testing.T) {
	for _, name := range []string{
		"API_KEY", "apiKey", "APIKEY", "X-Api-Key", "KEY2", "GITHUB_TOKEN", "PGPASSWORD", "MYSQL_PWD",
		"client.secret", "AWS_SECRET_ACCESS_KEY", "DB_CREDENTIALS", "Authorization", "GITHUB_PAT",
	} {
		if !secret.Named(name) {
			t.Errorf("%s should be a secret's name", name)
		}
	}
	for _, name := range []string{
		"", "MONKEY", "KEYBOARD", "PATH", "PWD", "MAX_TOKENS", "TOKENIZER", "SECRETARY", "SSH_AUTH_SOCK", "BYPASS",
	} {
		if secret.Named(name) {
			t.Errorf("%s should not be a secret's name", name)
		}
	}
}
