// Package pgtest lets the journal's tests run on PostgreSQL. They do when
// ERRAND_TEST_DB names a server of the tests' own, as with.sh arranges.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// URL returns the address of a new, empty schema, or "" if the tests are to run
// on SQLite. The schema goes with the server.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("ERRAND_TEST_DB")
	if server == "" {
		return ""
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	ctx, schema := context.Background(), "test_"+strings.ToLower(rand.Text())
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	// For ten seconds after the server starts, every owner counts as alive.
	_, err = conn.Exec(ctx, `SELECT pg_sleep_until(pg_postmaster_start_time() + interval '10 seconds'); CREATE SCHEMA `+schema)
	if err != nil {
		t.Fatal(err)
	}
	params := address.Query()
	params.Set("search_path", schema)
	address.RawQuery = params.Encode()
	return address.String()
}

// Required is [URL] for a test that is skipped without PostgreSQL.
func Required(t testing.TB) string {
	t.Helper()
	address := URL(t)
	if address == "" {
		t.Skip("needs PostgreSQL: run `make test-postgres`")
	}
	return address
}
