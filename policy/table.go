package policy

// sessionTable finds sessions by handle. Handles count up, so their low bits
// spread them evenly with no hashing. Ended sessions are used again: maps and
// allocation are what cost most in Wasm.
type sessionTable struct {
	buckets []*session // a power of two of them
	spare   *session
	live    int
	last    uint64 // the highest handle issued
}

// keptTask is the largest task buffer that a spare session keeps.
const keptTask = 128

func (t *sessionTable) bucket(handle uint64) **session {
	return &t.buckets[handle&uint64(len(t.buckets)-1)]
}

func (t *sessionTable) find(handle uint64) *session {
	if len(t.buckets) == 0 {
		return nil
	}
	s := *t.bucket(handle)
	for s != nil && s.handle != handle {
		s = s.sameBucket
	}
	return s
}

// add returns a session with the handle, in no tree.
func (t *sessionTable) add(handle uint64) *session {
	if t.live >= len(t.buckets) {
		t.grow()
	}
	s := t.spare
	if s == nil {
		s = new(session)
	}
	t.spare = s.sameBucket
	s.handle = handle
	t.link(s)
	t.live++
	t.last = max(t.last, handle)
	return s
}

func (t *sessionTable) link(s *session) {
	head := t.bucket(s.handle)
	s.sameBucket, *head = *head, s
}

func (t *sessionTable) remove(s *session) {
	at := t.bucket(s.handle)
	for *at != s {
		at = &(*at).sameBucket
	}
	*at = s.sameBucket
	t.live--

	// Only what start and attach do not set anew: clearing it all costs more.
	if s.task = s.task[:0]; cap(s.task) > keptTask {
		s.task = nil
	}
	s.tree, s.outbound, s.caller, s.prev, s.next, s.depth = nil, nil, nil, nil, nil, 0
	s.sameBucket, t.spare = t.spare, s
}

func (t *sessionTable) grow() {
	old := t.buckets
	t.buckets = make([]*session, max(16, 2*len(old)))
	for _, s := range old {
		for s != nil {
			rest := s.sameBucket
			t.link(s)
			s = rest
		}
	}
}
