package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// How many rows one round of a search looks at, when no index answers it.
const (
	// scanReach is for conditions on the row itself.
	scanReach = 40_000
	// lookupReach is for conditions that read another table.
	lookupReach = 4_000
	// textReach is for conditions that read messages.
	textReach = 2_000
)

// Paging says which part of a list to read. Lists run from the newest row back.
type Paging struct {
	// From is an earlier page's Next, or 0 for the newest rows.
	From  int64
	Limit int
	// Patience is how long a filter that no index answers may go on looking for
	// rows. With none, it looks at a fixed number.
	Patience time.Duration
}

// Page is a part of a list.
type Page[Row any] struct {
	Rows []Row
	// Next leads to older rows, and is 0 if there are none.
	Next int64
	// Unfinished means that the search gave up before the page was full.
	Unfinished bool
}

// A search finds the ids of a page's rows. Its SQL is made of constants, and
// takes its values by name.
type search struct {
	// source is a FROM clause whose rows an index gives in the order of key, once
	// they are narrowed by indexed.
	source, key string
	indexed     []string
	// join and filters are tried row by row, on reach rows at a time.
	join    string
	filters []string
	reach   int
	// id names a result. Several may share a key.
	id string
	// oldest is the lowest key that is worth looking at.
	oldest int64
	args   []any
}

func (s *search) filter(condition string, reach int) {
	s.filters = append(s.filters, condition)
	s.reach = min(reach, cmp.Or(s.reach, reach))
}

func where(conditions ...[]string) string {
	return " WHERE " + cmp.Or(strings.Join(slices.Concat(conditions...), " AND "), "TRUE")
}

type hit struct{ key, id int64 }

func (s *search) run(ctx context.Context, q querier, paging Paging) (page Page[int64], err error) {
	deadline := time.Now().Add(paging.Patience)
	var hits []hit
	for from := cmp.Or(paging.From, math.MaxInt64); ; from = page.Next {
		if page.Next, err = s.beyondReach(ctx, q, from); err != nil {
			return page, err
		}
		found, err := list(ctx, q, func(h *hit) []any { return []any{&h.key, &h.id} },
			fmt.Sprintf(`SELECT %[1]s, %[2]s FROM %[3]s %[4]s %[5]s AND %[1]s BETWEEN :low AND :high ORDER BY %[1]s DESC LIMIT :rows`,
				s.key, s.id, s.source, s.join, where(s.indexed, s.filters)),
			s.within(max(s.oldest, page.Next+1), from, paging.Limit+1-len(hits))...)
		if err != nil {
			return page, err
		}
		hits = append(hits, found...)
		if len(hits) > paging.Limit {
			page.Next = hits[paging.Limit].key
			break
		}
		if page.Next == 0 || !time.Now().Before(deadline) {
			page.Unfinished = page.Next != 0
			break
		}
	}
	for _, h := range hits {
		if h.key > page.Next {
			page.Rows = append(page.Rows, h.id)
		}
	}
	return page, nil
}

// beyondReach returns the first key that a round from this one leaves out, or 0.
func (s *search) beyondReach(ctx context.Context, q querier, from int64) (int64, error) {
	if s.reach == 0 {
		return 0, nil
	}
	key, err := one(ctx, q, column[int64],
		fmt.Sprintf(`SELECT %[1]s FROM %[2]s %[3]s AND %[1]s BETWEEN :low AND :high ORDER BY %[1]s DESC LIMIT 1 OFFSET :rows`,
			s.key, s.source, where(s.indexed)),
		s.within(s.oldest, from, s.reach)...)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return key, err
}

func (s *search) within(low, high int64, rows int) []any {
	return slices.Concat(s.args, []any{sql.Named("low", low), sql.Named("high", high), sql.Named("rows", rows)})
}

// browse runs a search, and reads its rows with a query that takes their ids as
// a JSON array.
func browse[Row any](ctx context.Context, q querier, s search, paging Paging, fields func(*Row) []any, query string) (Page[Row], error) {
	found, err := s.run(ctx, q, paging)
	page := Page[Row]{Next: found.Next, Unfinished: found.Unfinished}
	if err != nil || len(found.Rows) == 0 {
		return page, err
	}
	ids, _ := json.Marshal(found.Rows) // numbers always encode
	page.Rows, err = list(ctx, q, fields, query, string(ids))
	return page, err
}

// Workspaces lists the journal's workspaces, the one with the newest task first.
func (s *Store) Workspaces(ctx context.Context) ([]string, error) {
	paths, err := list(ctx, s.readers, column[string], `
		SELECT path FROM workspaces w ORDER BY (SELECT max(seq) FROM tasks WHERE workspace_id = w.id) DESC NULLS LAST, path`)
	return paths, s.explain(err)
}
