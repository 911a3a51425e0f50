// Package explore visits every state that package policy can reach in a small
// world, and holds each step to a tracker of who has seen what.
package explore

import (
	"errors"
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	. "highwater.example/highwater/policy"
	"highwater.example/highwater/tests/internal/state"
)

var maxSessions = flag.Int("sessions", 3, "the most sessions that are live at once")

// node is a state of the guard and of the tracker.
type node struct {
	guard   state.State
	tracker tracker
	from    *node
	by      *Request
}

// key leaves out what cannot reach a verdict here: handles, times, counters,
// the order of siblings and the taint that a session began with.
func (n *node) key() (string, error) {
	t := &n.tracker
	key := []byte{byte(t.history), byte(t.stored), bit(t.revoked), bit(t.renewed)}
	epochs := map[string]uint64{}
	for _, a := range n.guard.Agents {
		key, epochs[a.ID] = append(append(key, bit(a.RevokedThrough < 0)), a.Certificate.Signature[8:12]...), a.Epoch
	}
	var rest []SavedSession
	for _, tree := range n.guard.Trees {
		key, rest = append(key, byte(tree.Taint)), append(rest, tree.Sessions...)
	}
	if len(rest) != len(t.sessions) || slices.ContainsFunc(rest, func(s SavedSession) bool { return t.find(s.Handle) == nil }) {
		return "", errSession
	}
	var subtree func() string
	subtree = func() string {
		s, callees := rest[0], []string{}
		for rest = rest[1:]; len(rest) > 0 && rest[0].Depth > s.Depth; {
			callees = append(callees, subtree())
		}
		slices.Sort(callees)
		h := t.find(s.Handle)
		return s.Agent + string([]byte{byte(s.Taint), bit(s.Epoch == epochs[s.Agent]), byte(h.seen), bit(h.cutOff)}) + strings.Join(callees, "") + ")"
	}
	for len(rest) > 0 {
		key = append(key, subtree()...)
	}
	return string(key), nil
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (n *node) path() string {
	if n.from == nil {
		return ""
	}
	r := n.by
	return n.from.path() + fmt.Sprintf("\nop %d, session %d, to %d, agent %q, tool %q, calls %q, channel %q, recipients %q, level %d, withhold %v",
		r.Op, r.Session, r.To, r.Agent, r.Tool, r.Calls, r.Channel, r.Recipients, max(r.Level, r.Taint), r.Withhold)
}

type decider func(*Guard, *Request) *Decision

// explore searches breadth first, so a broken invariant comes with a shortest
// path. A step past the bound on sessions is checked, but not followed further.
func explore(decide decider) (states, steps int, err error) {
	start := &node{tracker: tracker{history: Public, stored: Public}}
	blankGuard().Save(&start.guard)
	key, _ := start.key()
	seen := map[string]bool{key: true}
	var moves []Request
	for queue := []*node{start}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		var guard *Guard
		moves = n.tracker.moves(moves[:0])
		for i := range moves {
			if guard == nil {
				guard = Restore(nil, n.guard.Save)
			}
			next := node{guard: n.guard, tracker: n.tracker, from: n, by: &moves[i]}
			next.tracker.sessions, next.by.Now = slices.Clone(n.tracker.sessions), now
			steps++
			d := decide(guard, next.by)
			err := next.tracker.follow(next.by, d)
			if d.Changed { // tests/property shows that it is set whenever the state changes
				guard.Save(&next.guard)
				guard = nil
			} else if err == nil && next.tracker.history == n.tracker.history && next.tracker.stored == n.tracker.stored &&
				slices.Equal(next.tracker.sessions, n.tracker.sessions) {
				continue
			}
			key, keyErr := next.key()
			if err = errors.Join(err, keyErr); err != nil {
				return len(seen), steps, fmt.Errorf("%w, after:%s", err, next.path())
			}
			if !seen[key] && len(next.tracker.sessions) <= *maxSessions {
				kept := next
				kept.by, seen[key] = new(moves[i]), true
				queue = append(queue, &kept)
			}
		}
	}
	return len(seen), steps, nil
}

func TestNoReachableStateLeaks(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // nearly all that the search allocates is garbage
	states, steps, err := explore((*Guard).Decide)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("at most %d live sessions: %d states, %d steps", *maxSessions, states, steps)
	if states < 500 {
		t.Fatal("the guard denies too much for the search to mean anything")
	}
}

// TestTheTrackerCatchesABrokenRule breaks rules from outside. tests/mutate can break them inside.
func TestTheTrackerCatchesABrokenRule(t *testing.T) {
	altering := func(op Op, alter func(*Request)) decider {
		return func(g *Guard, r *Request) *Decision {
			altered := *r
			if r.Op == op {
				alter(&altered)
			}
			return g.Decide(&altered)
		}
	}
	waiving := func(code Code) decider {
		return func(g *Guard, r *Request) *Decision {
			d := g.Decide(r)
			d.Allow = d.Allow || d.Details.Denial.Code == code
			return d
		}
	}
	for name, test := range map[string]struct {
		broken decider
		want   error
	}{
		"stored taint is dropped":     {altering(OpOpen, func(r *Request) { r.Taint = 0 }), errCeiling},
		"a callee's own is dropped":   {altering(OpInvoke, func(r *Request) { r.Taint = 0 }), errCeiling},
		"recipients are ignored":      {altering(OpOutput, func(r *Request) { r.Recipients = nil }), errWriteDown},
		"denied data does not taint":  {altering(OpObserve, func(r *Request) { r.Withhold = true }), errCeiling},
		"anyone can reset":            {altering(OpReset, func(r *Request) { r.User = []byte("u") }), errReset},
		"revocation misses its agent": {altering(OpRevoke, func(r *Request) { r.Through = new(int64(0)) }), errRevoked},
		"write_down is waived":        {waiving(WriteDown), errWriteDown},
		"cycle is waived":             {waiving(Cycle), errCycle},
		"depth is waived":             {waiving(Depth), errDepth},
	} {
		if _, _, err := explore(test.broken); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}
