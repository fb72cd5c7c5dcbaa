package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"errand/internal/secret"
	"errand/internal/workspace"
)

var (
	// withFallback matches ${NAME:-text}, whose text is a literal too.
	withFallback = regexp.MustCompile(`\$\{(\w+):-[^{}]+\}`)
	reference    = regexp.MustCompile(`\$\{\w+(:-)?\}`)
	authScheme   = regexp.MustCompile(`(?i)^(bearer|basic|token)\s+`)
	// publicHeader matches the headers that describe a request and open nothing.
	publicHeader = regexp.MustCompile(`(?i)^(accept(-.*)?|content-type|user-agent|.*-version)$`)
	// knownToken matches the keys that give themselves away, wherever they stand.
	knownToken = regexp.MustCompile(`\b(sk-|[sr]k_(live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|AIza|eyJ)[\w.-]{16,}`)
	// headerArgument matches a header that is given to a bridge as one argument.
	headerArgument = regexp.MustCompile(`^([\w-]+):\s*([^/\s].*)$`)
	variableWord   = regexp.MustCompile(`[A-Z0-9]+`)
)

// variables maps each variable that stands for a secret to that secret, so that
// two secrets never share a name. It is never written anywhere.
type variables map[string]string

// nameFor starts with the server's name, so that the server is not handed some
// other key that the user happens to export.
func (v variables) nameFor(server, hint, value string) string {
	wanted, prefix := variableName(hint), variableName(server)+"_"
	if !strings.HasPrefix(wanted, prefix) {
		wanted = prefix + strings.TrimPrefix(wanted, "_")
	}
	name := wanted
	for n := 2; v[name] != "" && v[name] != value; n++ {
		name = fmt.Sprintf("%s_%d", wanted, n)
	}
	v[name] = value
	return name
}

func variableName(text string) string {
	name := strings.Join(variableWord.FindAllString(strings.ToUpper(text), -1), "_")
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// hider replaces the secrets in one server's definition.
type hider struct {
	server string
	vars   variables
	notes  *notes
}

func (s *server) hideSecrets(name string, vars variables) {
	h := hider{name, vars, &s.notes}
	s.Command, s.URL = h.embedded(s.Command, "command"), h.embedded(s.URL, "url")
	for i, arg := range s.Args {
		header := headerArgument.FindStringSubmatch(arg)
		switch flag := s.Args[max(i-1, 0)]; {
		case strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && secret.Named(flag) && !strings.HasPrefix(arg, "-"):
			s.Args[i] = h.whole(arg, "args", flag)
		case header != nil && secret.Named(header[1]):
			s.Args[i] = strings.TrimSuffix(arg, header[2]) + h.whole(header[2], "args", header[1])
		default:
			s.Args[i] = h.embedded(arg, "args")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Env)) {
		if secret.Named(key) {
			s.Env[key] = h.whole(s.Env[key], "env "+quote(key), key)
		} else {
			s.Env[key] = h.embedded(s.Env[key], "env "+quote(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Headers)) {
		if !publicHeader.MatchString(key) {
			s.Headers[key] = h.whole(s.Headers[key], "header "+quote(key), key)
		}
	}
}

// whole replaces a text that is a secret as a whole, but for its scheme.
func (h hider) whole(text, place, hint string) string {
	text = h.withoutFallbacks(text, place, func(string) bool { return true })
	scheme := authScheme.FindString(text)
	value := strings.TrimPrefix(text, scheme)
	if strings.Trim(reference.ReplaceAllString(value, ""), " :") == "" {
		return text
	}
	if scheme != "" {
		hint = "token"
	}
	return scheme + h.placeholder(value, place, hint)
}

// secretsIn returns the secrets that stand inside a text, such as a URL's password.
func secretsIn(text string) []string {
	holder := workspace.Agent{Servers: []workspace.Server{{Command: text}}}
	found := holder.Secrets(func(string) (string, bool) { return "", false })
	return append(found, knownToken.FindAllString(text, -1)...)
}

// embedded replaces the secrets inside a text.
func (h hider) embedded(text, place string) string {
	text = h.withoutFallbacks(text, place, func(placeholder string) bool { return len(secretsIn(placeholder)) > 0 })
	found := secretsIn(text)
	slices.SortStableFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range found {
		if strings.HasPrefix(value, "$") || !strings.Contains(text, value) {
			continue // a shell's variable, or a part of a longer secret
		}
		// A secret can also be a plain word, as in postgres://app:app@db/app.
		for _, around := range [][2]string{{":", "@"}, {"=", ""}, {"", ""}} {
			if before, after := around[0], around[1]; strings.Contains(text, before+value+after) {
				text = strings.ReplaceAll(text, before+value+after, before+h.placeholder(value, place, "secret")+after)
				break
			}
		}
	}
	return text
}

// withoutFallbacks drops a secret default whole, since placeholders do not nest.
func (h hider) withoutFallbacks(text, place string, isSecret func(placeholder string) bool) string {
	return withFallback.ReplaceAllStringFunc(text, func(match string) string {
		variable := withFallback.FindStringSubmatch(match)[1]
		if !isSecret(match) {
			return match
		}
		h.notes.addf("dropped the default of ${%s} in %s of server %s, which may be a secret: export %[1]s", variable, place, h.server)
		return "${" + variable + "}"
	})
}

func (h hider) placeholder(value, place, hint string) string {
	name := h.vars.nameFor(h.server, hint, value)
	h.notes.addf("replaced a secret in %s of server %s with ${%s}: export it with the original's value", place, h.server, name)
	return "${" + name + "}"
}
