package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	camelHump = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	word      = regexp.MustCompile(`[a-z]+`)

	// secretWords count only as whole words.
	secretWords = []string{"key", "keys", "authorization", "cookie"}
	// secretEndings also count at the end of a word, as in PGPASSWORD.
	secretEndings = []string{
		"apikey", "accesskey", "secretkey", "privatekey", "token", "password", "passwd",
		"passphrase", "secret", "secrets", "credential", "credentials",
	}
	// lastWords count only after another word: MYSQL_PWD is a password, while
	// PWD and AUTH_MODE are not.
	lastWords = []string{"pwd", "pass", "pat", "auth"}
)

// Named reports whether name is that of a key, token, password, secret or
// credential. It goes by words, so MONKEY and KEYBOARD are not.
func Named(name string) bool {
	words := word.FindAllString(strings.ToLower(camelHump.ReplaceAllString(name, "$1 $2")), -1)
	if slices.ContainsFunc(words, isSecretWord) {
		return true
	}
	return len(words) > 1 && slices.Contains(lastWords, words[len(words)-1])
}

func isSecretWord(word string) bool {
	endsWord := func(ending string) bool { return strings.HasSuffix(word, ending) }
	return slices.Contains(secretWords, word) || slices.ContainsFunc(secretEndings, endsWord)
}
