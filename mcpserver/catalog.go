package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// The catalog's descriptions share a budget of characters, within these bounds each.
const (
	catalogBudget  = 24_000
	minDescription = 80
	maxDescription = 1024
)

// WatchCatalog tells clients of edits to the agents' files, until ctx ends.
func (s *Server) WatchCatalog(ctx context.Context) {
	ticker := time.NewTicker(catalogInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.refreshCatalog()
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) refreshCatalog() {
	if _, allowed := s.tools[spawnAgent]; !allowed {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if catalog := s.opts.Catalog(); !slices.Equal(catalog, s.catalog) {
		s.catalog = catalog
		s.publish(s.spawnTool(catalog))
		s.tasks.ToolsChanged()
	}
}

// describeCatalog puts every name before any description, because some clients
// cut a tool's description at 2 KB.
func describeCatalog(catalog []Entry) string {
	if len(catalog) == 0 {
		return "This workspace has no agents yet. A person can add some with `errand init`, or find faulty ones with `errand check`."
	}
	var text strings.Builder
	text.WriteString("Agents: " + strings.Join(names(catalog), ", ") + ".\n")
	limit := min(max(catalogBudget/len(catalog), minDescription), maxDescription)
	for _, entry := range catalog {
		description := strings.Join(strings.Fields(entry.Description), " ")
		if utf8.RuneCountInString(description) > limit {
			description = fmt.Sprintf("%.*s…", limit, description)
		}
		fmt.Fprintf(&text, "\n- %s: %s", entry.Name, description)
	}
	return text.String()
}

func names(catalog []Entry) []string {
	names := make([]string, len(catalog))
	for i, entry := range catalog {
		names[i] = entry.Name
	}
	return names
}
