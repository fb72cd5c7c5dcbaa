package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"errand/internal/service"
	"errand/store"
)

var periodOptions = []option{{Value: "7", Label: "Last 7 days"}, {Value: "30", Label: "Last 30 days"}, {Value: "90", Label: "Last 90 days"}}

type usagePage struct {
	Workspaces, Periods []option
	Total               service.Total
	Chart               chart
	Tables              []usageTable
}

type usageTable struct {
	By   string
	Rows []service.Total
}

func (c *Console) usage(r *http.Request) (page, error) {
	period, dir := cmp.Or(r.FormValue("days"), periodOptions[0].Value), r.FormValue("workspace")
	if !slices.ContainsFunc(periodOptions, func(o option) bool { return o.Value == period }) {
		return page{}, problemf(http.StatusBadRequest, "Usage covers 7, 30 or 90 days. For another period, run `errand usage --since`.")
	}
	days, _ := strconv.Atoi(period)
	first := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-days)
	usage, err := c.journal.Usage(r.Context(), dir, first)
	if err != nil {
		return page{}, err
	}

	byAgent := c.totals(usage, func(u store.DailyUsage) string { return u.Agent })
	byModel := c.totals(usage, func(u store.DailyUsage) string { return u.Model })
	byDay := c.totals(usage, func(u store.DailyUsage) string { return u.Day })
	slices.SortFunc(byDay, func(a, b service.Total) int { return cmp.Compare(b.Key, a.Key) })
	data := usagePage{
		Periods: selecting(period, periodOptions...), Chart: newChart(usage, byAgent, first, days),
		Tables: []usageTable{{"Agent", byAgent}, {"Model", byModel}, {"Day (UTC)", byDay}},
	}
	for _, total := range byAgent {
		data.Total = sum(data.Total, total)
	}
	data.Workspaces, err = c.workspaceOptions(r, dir)
	return page{Title: "Usage", Section: "/usage", template: "usage", data: data}, err
}

// totals sums usage by a key, largest first, each workspace at its own prices.
func (c *Console) totals(usage []store.DailyUsage, key func(store.DailyUsage) string) []service.Total {
	byWorkspace := map[string][]store.DailyUsage{}
	for _, u := range usage {
		byWorkspace[u.Workspace] = append(byWorkspace[u.Workspace], u)
	}
	byKey := map[string]service.Total{}
	for dir, part := range byWorkspace {
		files := c.personal().Files
		if c.hasFiles(dir) {
			files = c.project(dir).Files
		}
		for _, total := range service.Totals(part, key, files.Load().Prices) {
			byKey[total.Key] = sum(total, byKey[total.Key])
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b service.Total) int {
		return cmp.Or(cmp.Compare(b.InputTokens+b.OutputTokens, a.InputTokens+a.OutputTokens), cmp.Compare(a.Key, b.Key))
	})
}

// sum keeps the key of a.
func sum(a, b service.Total) service.Total {
	a.Steps += b.Steps
	a.UnpricedSteps += b.UnpricedSteps
	a.InputTokens += b.InputTokens
	a.CachedTokens += b.CachedTokens
	a.OutputTokens += b.OutputTokens
	if b.Cost != nil {
		a.Cost = new(*cmp.Or(a.Cost, new(0.0)) + *b.Cost)
	}
	return a
}
