package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Backup writes one consistent state of the journal to a new file, while other
// processes go on working. The file appears whole or not at all.
func (s *Store) Backup(ctx context.Context, path string) error {
	if s.URL() != "" {
		return errors.New("this journal is in PostgreSQL; back it up with pg_dump, or with the server's own backups")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists and a backup overwrites nothing; give a new file's name", path)
	}
	partial, err := os.CreateTemp(filepath.Dir(path), ".errand-backup-*")
	if err != nil {
		return fmt.Errorf("%w; give a file in a folder that exists and that you can write to", err)
	}
	defer os.Remove(partial.Name())

	_, err = s.readers.pool.ExecContext(ctx, `VACUUM INTO ?`, partial.Name())
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return fmt.Errorf("back up to %s: %w", path, s.explain(err))
	}
	return os.Rename(partial.Name(), path)
}
