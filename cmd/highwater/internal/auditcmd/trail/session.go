package trail

import (
	"slices"

	"highwater.example/highwater/policy"
)

// Session is one agent at work, as far as the logs have been read.
type Session struct {
	Log         *Log
	Handle      uint64
	Agent, Task string
	Taint       policy.Level
	Ended       bool
	// Caller is on another host if the session was accepted and that host's log is there.
	Caller *Session
	// ID is unique in a walk, except that an accepted session shares that of its stand-in on the calling host.
	ID int

	tree    *tree
	cause   *Cause // of Taint; nil while that is PUBLIC
	callees map[*Session]bool
	call    *call // set if it stands for a callee on another host
}

// tree is what the sessions of one conversation on one host share.
type tree struct {
	conversation, user string // where the chain began, if known
	root               *Session
	cause              *Cause // of the highest taint that any session has held

	// For a call from another host.
	envelope string
	above    []string // the agents before root
	call     *call    // nil unless the caller's log is there
}

// call is what two hosts' logs say of one envelope.
type call struct {
	standIn          *Session
	cause            *Cause // of the taint of the latest receipt
	refusal          *Cause // the other guard's denial, if it gave one
	issued, received int    // receipts
}

// IsStandIn reports whether s stands for a callee on another host.
func (s *Session) IsStandIn() bool { return s.call != nil }

// Chain returns the agents from the root to s, those on other hosts too.
func (s *Session) Chain() []string {
	if s == s.tree.root {
		return append(slices.Clone(s.tree.above), s.Agent)
	}
	return append(s.Caller.Chain(), s.Agent)
}

// highest returns the session with the highest taint among s and those beneath it, the oldest of equals.
func (s *Session) highest() *Session {
	best := s
	for callee := range s.callees {
		if h := callee.highest(); h.Taint > best.Taint || h.Taint == best.Taint && h.Handle < best.Handle {
			best = h
		}
	}
	return best
}
