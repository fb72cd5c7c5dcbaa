// Package migrations embeds the journal's schema as goose SQL files.
//
// A released file is never edited: a change to the schema is a new file, and
// the journals under store/testdata must still open whole after it.
package migrations

import "embed"

// FS holds the numbered migrations.
//
//go:embed *.sql
var FS embed.FS
