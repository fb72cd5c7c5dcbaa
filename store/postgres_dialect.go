package store

import (
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rewrites are all the places where the store's SQL is not PostgreSQL's too.
var rewrites = []struct {
	sqlite   *regexp.Regexp
	postgres string
}{
	// Hints for SQLite's planner.
	{regexp.MustCompile(` INDEXED BY \w+`), ``},
	{regexp.MustCompile(`CROSS JOIN (\w+ \w+ ON )`), `JOIN $1`},
	// A comment that only PostgreSQL obeys.
	{regexp.MustCompile(`/\* postgres: (.*?) \*/`), `$1`},
	{regexp.MustCompile(` LIKE `), ` ILIKE `},
	{regexp.MustCompile(`SELECT value FROM json_each\(\?\)`), `SELECT value::bigint FROM json_array_elements_text(?::text::json)`},
}

// parameter finds ?, ?2 and :name, and passes over strings and casts.
var parameter = regexp.MustCompile(`'[^']*'|::\w+|\?\d*|:[a-z]+`)

// dialect translates each statement once. Its zero value is ready.
type dialect struct{ translations sync.Map }

type translation struct {
	query string
	// names gives the order of named parameters, if it has them.
	names []string
}

func (d *dialect) adapt(query string, args []any) (string, []any) {
	cached, ok := d.translations.Load(query)
	if !ok {
		cached, _ = d.translations.LoadOrStore(query, translate(query))
	}
	t := cached.(translation)

	bound := make([]any, len(t.names), len(t.names)+len(args))
	for _, arg := range args {
		if named, ok := arg.(sql.NamedArg); !ok {
			bound = append(bound, storable(arg))
		} else if at := slices.Index(t.names, named.Name); at >= 0 {
			bound[at] = storable(named.Value)
		}
	}
	return t.query, bound
}

func translate(query string) (t translation) {
	for _, rewrite := range rewrites {
		query = rewrite.sqlite.ReplaceAllString(query, rewrite.postgres)
	}
	highest := 0
	t.query = parameter.ReplaceAllStringFunc(query, func(found string) string {
		number := highest + 1
		switch name, named := strings.CutPrefix(found, ":"); {
		case found[0] == '\'' || strings.HasPrefix(found, "::"):
			return found
		case named:
			if !slices.Contains(t.names, name) {
				t.names = append(t.names, name)
			}
			number = slices.Index(t.names, name) + 1
		default:
			_, _ = fmt.Sscanf(found, "?%d", &number) // a bare ? takes the next
		}
		highest = max(highest, number)
		return fmt.Sprint("$", number)
	})
	return t
}

// storable replaces what PostgreSQL's text cannot hold: NUL and invalid UTF-8.
func storable(arg any) any {
	switch text := arg.(type) {
	case string:
		return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	case sql.NullString:
		if text.Valid {
			return storable(text.String)
		}
	case sql.Null[string]:
		if text.Valid {
			return storable(text.V)
		}
	}
	return arg
}
