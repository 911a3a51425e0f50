package trail

import "highwater.example/highwater/policy"

const (
	// Remembered is how many tainted conversations, at least, are followed from a close to a later open.
	Remembered = 50_000
	// rememberedCalls is how many envelopes, at least, are remembered for their accept.
	rememberedCalls = 10_000
)

// story is what the trackers of all hosts share.
type story struct {
	calls    Recent[string, *call]
	stored   Recent[storedTaint, *Cause]
	remember func(conversation string) bool
	lastID   int
}

// storedTaint names a taint that a host may store with a history, and bring to a later open.
type storedTaint struct {
	conversation, user string
	level              policy.Level
}

func newStory(remember func(string) bool) *story {
	s := &story{remember: remember}
	s.calls.Limit, s.stored.Limit = rememberedCalls, Remembered
	return s
}

// store notes how a conversation came by its taint.
func (s *story) store(t *tree) {
	cause := t.cause
	if cause == nil || t.envelope != "" || s.remember != nil && !s.remember(t.conversation) {
		return
	}
	if cause.Op == "open" && cause.from != nil {
		cause = cause.from // or the trace would grow with each turn
	}
	s.stored.Put(storedTaint{t.conversation, t.user, cause.Level}, cause)
}

func (s *story) forget(t *tree) {
	for level := policy.Internal; level <= policy.Restricted; level++ {
		s.stored.Delete(storedTaint{t.conversation, t.user, level})
	}
}
