package policy

// replayMemory holds the envelopes accepted lately.
type replayMemory struct {
	seen  map[string]bool
	queue []SavedEnvelope // oldest first

	// floor is the time before which the memory cannot speak: that of the first
	// configure, then just after the newest envelope forgotten. So neither a
	// blank restart nor a clock set back lets a replay in, provided that the
	// last life accepted no envelope dated after its own end.
	floor int64
}

// identity includes the key, so that no host can use up another's ids.
func (e *Envelope) identity() string { return e.Key + e.ID }

func (m *replayMemory) has(e *Envelope) bool { return m.seen[e.identity()] }

func (m *replayMemory) oldestExpired(now int64) bool {
	return len(m.queue) > 0 && now >= m.queue[0].IssuedAt+envelopeLifetime+clockSkew
}

func (m *replayMemory) full(now int64) bool {
	return len(m.queue) >= maxEnvelopes && !m.oldestExpired(now)
}

func (m *replayMemory) remember(e *Envelope, now int64) {
	for m.oldestExpired(now) {
		m.floor = max(m.floor, m.queue[0].IssuedAt+1)
		delete(m.seen, m.queue[0].Identity)
		m.queue = m.queue[1:]
	}
	m.add(SavedEnvelope{e.identity(), e.IssuedAt})
}

// rewind brings back a floor that a fast clock left far ahead. That is safe only
// while the guard has accepted nothing, so that the floor is its own start.
func (m *replayMemory) rewind(now int64) {
	if len(m.queue) == 0 && m.floor > now+envelopeLifetime+2*clockSkew {
		m.floor = now
	}
}

func (m *replayMemory) add(e SavedEnvelope) {
	if m.seen == nil {
		m.seen = map[string]bool{}
	}
	m.seen[e.Identity] = true
	m.queue = append(m.queue, e)
}
