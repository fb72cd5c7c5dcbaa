package service

import (
	"cmp"
	"slices"

	"errand/internal/workspace"
	"errand/store"
)

// Total is the usage of one agent, model or day.
type Total struct {
	Key   string `json:"key"`
	Steps int    `json:"steps"`
	// InputTokens includes CachedTokens.
	InputTokens  int `json:"inputTokens"`
	CachedTokens int `json:"cachedTokens"`
	OutputTokens int `json:"outputTokens"`
	// Cost covers the steps whose model has a price, and is nil if none has.
	Cost          *float64 `json:"cost"`
	UnpricedSteps int      `json:"unpricedSteps"`
}

// Totals sums usage by a key, in the key's order. prices are per million
// tokens, under provider/name or name.
func Totals(usage []store.DailyUsage, key func(store.DailyUsage) string, prices map[string]workspace.Price) []Total {
	totals := []Total{}
	for _, u := range usage {
		at, found := slices.BinarySearchFunc(totals, key(u), func(t Total, key string) int { return cmp.Compare(t.Key, key) })
		if !found {
			totals = slices.Insert(totals, at, Total{Key: key(u)})
		}
		total := &totals[at]
		total.Steps += u.Steps
		total.InputTokens += u.Input
		total.CachedTokens += u.Cached
		total.OutputTokens += u.Output

		price, ok := prices[u.Provider+"/"+u.Model]
		if !ok {
			price, ok = prices[u.Model]
		}
		if !ok {
			total.UnpricedSteps += u.Steps
			continue
		}
		total.Cost = cmp.Or(total.Cost, new(0.0))
		*total.Cost += (float64(u.Input-u.Cached)*price.Input + float64(u.Cached)*price.Cached + float64(u.Output)*price.Output) / 1e6
	}
	return totals
}
