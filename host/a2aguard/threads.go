package a2aguard

import (
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"highwater.example/highwater/policy"
)

// generation is how many of the latest ids are sure to be remembered. At most
// twice as many are.
const generation = 100_000

// thread is an A2A context with its tasks: history that an agent may read again.
type thread struct {
	id    string
	taint policy.Level
	// busy keeps out a second call, which could read what the first stores
	// without inheriting its taint.
	busy bool
}

// name is a context's id or a task's.
type name struct {
	context string
	task    a2a.TaskID
}

// threads remembers the taint of the contexts that this handler has made.
type threads struct {
	mu          sync.Mutex
	recent, old map[name]*thread
}

// find returns the thread that a message continues and its taint, if it continues one.
func (t *threads) find(message *a2a.Message) (*thread, policy.Level, error) {
	names := []name{{context: message.ContextID}, {task: message.TaskID}}
	for _, id := range message.ReferenceTasks {
		names = append(names, name{task: id})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var found *thread
	for _, n := range names {
		if n == (name{}) {
			continue
		}
		named := t.get(n)
		if named == nil || found != nil && named != found {
			return nil, 0, a2a.NewError(a2a.ErrInvalidParams, "highwater: the message's context and tasks are not one context whose taint is known; leave them out to start a new one")
		}
		found = named
	}
	if found == nil {
		return nil, 0, nil
	}
	return found, found.taint, nil
}

// claim gives a call sole use of what find returned, or of a new thread.
func (t *threads) claim(found *thread, taint policy.Level) (*thread, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found == nil {
		found = &thread{id: a2a.NewContextID()}
	}
	if found.busy || found.taint != taint {
		return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "highwater: another call in this context is running or was abandoned; wait for it, or start a new context")
	}
	found.busy = true
	t.put(name{context: found.id}, found)
	return found, nil
}

func (t *threads) release(claimed *thread, taint policy.Level) {
	t.mu.Lock()
	defer t.mu.Unlock()
	claimed.taint, claimed.busy = max(claimed.taint, taint), false
}

func (t *threads) addTask(id a2a.TaskID, claimed *thread) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if held := t.get(name{task: id}); held == nil || held == claimed {
		t.put(name{task: id}, claimed)
	}
}

func (t *threads) get(n name) *thread {
	if found := t.recent[n]; found != nil {
		return found
	}
	return t.old[n]
}

func (t *threads) put(n name, value *thread) {
	if t.recent == nil || len(t.recent) >= generation {
		t.old, t.recent = t.recent, map[name]*thread{}
	}
	t.recent[n] = value
}
