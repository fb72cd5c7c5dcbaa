// Command watcher is an MCP server that watches a folder. Its one resource holds
// the folder's files, and is updated whenever one is added, changed or removed.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	uri          = "inbox://files"
	pollInterval = 500 * time.Millisecond
	// maxFileBytes is how much of each file the resource shows.
	maxFileBytes = 4096
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: watcher FOLDER")
	}
	folder := os.Args[1]
	if err := os.MkdirAll(folder, 0o755); err != nil {
		log.Fatal(err)
	}

	// The SDK keeps track of the subscribers, in either protocol.
	server := mcp.NewServer(&mcp.Implementation{Name: "watcher", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	server.AddResource(&mcp.Resource{URI: uri, Name: "files", MIMEType: "text/plain"},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, Text: contents(folder)}}}, nil
		})

	ctx := context.Background()
	go watch(ctx, server, folder, contents(folder))
	if err := server.Run(ctx, &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

func watch(ctx context.Context, server *mcp.Server, folder, last string) {
	for range time.Tick(pollInterval) {
		now := contents(folder)
		if now == last {
			continue
		}
		last = now
		log.Println(folder, "has changed") // `errand mcp logs inbox` shows this
		if err := server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: uri}); err != nil {
			log.Println(err)
		}
	}
}

// contents returns the start of each file under its name. Hidden files, such as
// an editor's, are left out.
func contents(folder string) string {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	for _, entry := range entries {
		if entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			fmt.Fprintf(&text, "## %s\n%s\n", entry.Name(), start(filepath.Join(folder, entry.Name())))
		}
	}
	return text.String()
}

func start(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return err.Error()
	}
	return string(text)
}
