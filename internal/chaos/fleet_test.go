package chaos

import (
	"math/rand/v2"
	"sync/atomic"

	"errand/internal/testkit/rig"
)

// fleet is the servers. Only the test's own goroutine kills and starts them.
type fleet struct {
	w    *rig.Workspace
	live [servers]atomic.Pointer[rig.Client]
	dead []*rig.Client
}

func startFleet(w *rig.Workspace) *fleet {
	f := &fleet{w: w}
	for slot := range f.live {
		f.start(slot)
	}
	return f
}

// start gives a server little capacity, so that kills hit queued turns too.
func (f *fleet) start(slot int) { f.live[slot].Store(f.w.Agents("--capacity", "3")) }

// replace kills the servers in these slots, and starts new ones.
func (f *fleet) replace(slots []int) {
	for _, slot := range slots {
		victim := f.live[slot].Load()
		victim.Kill()
		f.dead = append(f.dead, victim)
	}
	for _, slot := range slots {
		f.start(slot)
	}
}

// end kills the servers for good.
func (f *fleet) end() {
	for slot := range f.live {
		last := f.live[slot].Load()
		last.Kill()
		f.dead = append(f.dead, last)
	}
}

// pick returns any server, which may be dead by the time it is used. It rolls
// no seeded dice, since how often it is called depends on timing.
func (f *fleet) pick() *rig.Client { return f.live[rand.IntN(servers)].Load() }
