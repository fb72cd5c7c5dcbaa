package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Owner is a process's right to run tasks. It is alive exactly while it holds
// its file lock, which the operating system drops when the process ends and
// keeps while it is stopped or asleep. There is no lease to time out.
type Owner struct {
	ID   string
	lock *flock.Flock
}

// NewOwner makes the calling process a live owner until it ends or calls Close.
func (s *Store) NewOwner(ctx context.Context) (*Owner, error) {
	// The folder's lock keeps the sweep below away from a file that another
	// process has created and not yet locked.
	unlock, err := s.lockFolder(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	files, _ := os.ReadDir(s.ownersDir()) // a fault here fails the lock below too
	for _, file := range files {
		if !s.Alive(file.Name()) {
			_ = os.Remove(filepath.Join(s.ownersDir(), file.Name()))
		}
	}

	id := fmt.Sprintf("%d-%s", os.Getpid(), rand.Text()[:12])
	lock := flock.New(filepath.Join(s.ownersDir(), id))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w; the data folder must be on a local, writable disk", lock.Path(), err)
	}
	return &Owner{ID: id, lock: lock}, nil
}

// Close ends the owner. Tasks that it still holds count as crashed.
func (o *Owner) Close() {
	_ = o.lock.Close()
	_ = os.Remove(o.lock.Path()) // else the next owner sweeps it
}

// Alive reports whether an owner still holds its lock. In doubt, it does.
func (s *Store) Alive(owner string) bool {
	if owner == "" {
		return false
	}
	// Shared, so that two processes that ask at once do not see each other.
	probe := flock.New(filepath.Join(s.ownersDir(), owner), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

func (s *Store) ownersDir() string { return filepath.Join(s.dir, "owners") }
