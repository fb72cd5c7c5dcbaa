package workspace

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"errand/internal/secret"
	"errand/providers"
)

var (
	// authScheme is the part of a header value that says what kind of secret follows.
	authScheme  = regexp.MustCompile(`(?i)^(bearer|basic|token)\s+`)
	urlPassword = regexp.MustCompile(`://[^:/?#\s]*:([^/?#\s]+)@`)
	bearerToken = regexp.MustCompile(`Bearer\s+(\S+)`)
	// assignment matches a query parameter, NAME=value or --flag=value.
	assignment = regexp.MustCompile(`(?:^|[?&;\s])([\w.-]+)=([^&;\s]+)`)
)

// Secrets returns, sorted, the values that must not show in the agent's errors
// and tool results: the providers' keys, header values, whatever is named like a
// secret, and passwords in URLs.
func (a *Agent) Secrets(lookup func(string) (string, bool)) []string {
	var values []string
	for _, model := range append([]providers.Model{a.Model}, a.Fallback...) {
		if model.CredentialEnv != "" {
			key, _ := lookup(model.CredentialEnv)
			values = append(values, key)
		}
	}
	for _, server := range a.Servers {
		values = append(values, server.secrets(lookup)...)
	}
	return sortedSet(slices.DeleteFunc(values, func(value string) bool { return value == "" }))
}

func (s Server) secrets(lookup func(string) (string, bool)) []string {
	var values []string
	for _, text := range s.secretTexts() {
		value, unset := expand(text, lookup)
		if len(unset) == 0 {
			values = append(values, value, authScheme.ReplaceAllString(value, ""))
		}
		for _, p := range placeholders(text) {
			value, _ := p.value(lookup)
			values = append(values, value)
		}
	}
	for _, text := range s.texts() {
		expanded, _ := expand(text, lookup)
		values = append(values, embeddedSecrets(expanded)...)
		for _, p := range placeholders(text) {
			if secret.Named(p.name) {
				value, _ := p.value(lookup)
				values = append(values, value)
			}
		}
	}
	return values
}

// secretTexts returns the fields that are secret as a whole.
func (s Server) secretTexts() []string {
	var texts []string
	for _, value := range s.Headers {
		texts = append(texts, value)
	}
	for name, value := range s.Env {
		if secret.Named(name) {
			texts = append(texts, value)
		}
	}
	return texts
}

// embeddedSecrets returns the URL passwords and bearer tokens in text, and what
// it assigns to names like a secret's, both as written and URL-decoded.
func embeddedSecrets(text string) []string {
	var values []string
	for _, pattern := range []*regexp.Regexp{urlPassword, bearerToken} {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			values = append(values, match[1])
		}
	}
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		if secret.Named(match[1]) {
			values = append(values, match[2])
		}
	}
	for _, value := range values {
		if decoded, err := url.PathUnescape(value); err == nil && decoded != value {
			values = append(values, decoded)
		}
	}
	return values
}

// redacted returns a copy without the secrets that are written in the file.
func (s Server) redacted() Server {
	s = s.mapTexts(redactEmbedded)
	for i := 1; i < len(s.Args); i++ {
		if flag := s.Args[i-1]; strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && secret.Named(flag) {
			s.Args[i] = redactWhole(s.Args[i])
		}
	}
	for name, value := range s.Headers {
		s.Headers[name] = redactWhole(value)
	}
	for name, value := range s.Env {
		if secret.Named(name) {
			s.Env[name] = redactWhole(value)
		}
	}
	return s
}

// redactWhole keeps a secret text only if it merely refers to variables.
func redactWhole(text string) string {
	if holdsLiteral(text) {
		return secret.Placeholder
	}
	return text
}

func redactEmbedded(text string) string {
	literals := slices.DeleteFunc(embeddedSecrets(text), func(value string) bool { return !holdsLiteral(value) })
	for _, p := range placeholders(text) {
		if secret.Named(p.name) {
			literals = append(literals, p.fallback)
		}
	}
	return secret.NewMasker(literals...).Mask(text)
}

// holdsLiteral reports whether a secret text spells out more than an
// authentication scheme, punctuation and the names of variables.
func holdsLiteral(text string) bool {
	written, _ := expand(text, func(string) (string, bool) { return "", true })
	return strings.Trim(authScheme.ReplaceAllString(strings.TrimLeft(written, " "), ""), " :") != ""
}
