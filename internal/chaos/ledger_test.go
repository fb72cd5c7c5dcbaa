package chaos

import (
	"sync"
	"sync/atomic"

	"errand/internal/testkit/rig"
)

// ledger is what the parents were told, kept apart from the journal. The
// invariants read it once the parents have stopped.
type ledger struct {
	cutOff atomic.Int64

	mu sync.Mutex
	// keys has the idempotency key of each task that was acknowledged.
	keys map[string]string
	// settled has each task as it was first seen settled.
	settled map[string]string
}

func newLedger() *ledger { return &ledger{keys: map[string]string{}, settled: map[string]string{}} }

func (l *ledger) acknowledge(taskID, key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keys[taskID] = key
}

func (l *ledger) settle(task rig.Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled[task.ID] = string(task.Raw)
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.keys)
}
