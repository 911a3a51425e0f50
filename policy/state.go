package policy

// Store takes a guard's state, a piece at a time and in the order of its
// methods, each tree followed by its sessions. It must not keep a Task.
type Store interface {
	Begin(p *Policy, lastHandle uint64, replayFloor int64)
	Agent(SavedAgent)
	Envelope(SavedEnvelope)
	Tree(SavedTree)
	Session(SavedSession)
}

// SavedAgent is an agent's certificate, if it has one, and its revocations.
type SavedAgent struct {
	ID, Key        string
	Certificate    *Certificate
	RevokedThrough int64 // negative if never
	Epoch          uint64
}

// SavedEnvelope is an envelope that must not be accepted again.
type SavedEnvelope struct {
	Identity string
	IssuedAt int64
}

// SavedCall is a live call between hosts, if ID is set.
type SavedCall struct {
	ID, Digest string
	Part       uint64
	Ceiling    Level // only for an outbound call
}

// SavedTree is a conversation. Ceiling and MaxDepth count only with Inbound.
type SavedTree struct {
	Conversation, User    string
	Taint, Ceiling        Level
	Invocations, MaxDepth uint64
	Inbound               SavedCall
}

// SavedSession is a session. Its caller is the last one before it that is less deep.
type SavedSession struct {
	Handle, Epoch  uint64
	Agent          string
	Depth          int
	Taint, Initial Level
	InvokedAt      int64
	Task           []byte
	Outbound       SavedCall
}

// Size estimates the bytes that the state takes when saved, less its policy.
func (g *Guard) Size() int {
	size := g.held + 40*g.sessions.live + 100*len(g.replays.queue)
	for _, a := range g.roster {
		size += len(a.id) + 16
	}
	return size
}

// Save hands the whole state to a store.
func (g *Guard) Save(to Store) {
	to.Begin(g.rules.source, g.sessions.last, g.replays.floor)
	for _, a := range g.roster {
		to.Agent(SavedAgent{a.id, a.key, a.cert, a.revokedThrough, a.epoch})
	}
	for _, e := range g.replays.queue {
		to.Envelope(e)
	}
	for _, s := range g.sessions.buckets {
		for ; s != nil; s = s.sameBucket {
			if t := s.tree; t.root == s {
				to.Tree(SavedTree{t.conversation, t.user, t.taint, t.ceiling, t.invocations, t.maxDepth, t.inbound.saved()})
				s.saveCallers(to)
				s.saveWithCallees(to)
			}
		}
	}
}

func (s *session) saveCallers(to Store) {
	if s.caller != nil {
		s.caller.saveCallers(to)
		s.caller.save(to)
	}
}

func (s *session) saveWithCallees(to Store) {
	s.save(to)
	for callee := s.callees; callee != nil; callee = callee.next {
		callee.saveWithCallees(to)
	}
}

func (s *session) save(to Store) {
	to.Session(SavedSession{s.handle, s.epoch, s.agent.id, s.depth, s.taint, s.initial, s.invokedAt, s.task, s.outbound.saved()})
}

func (x *exchange) saved() SavedCall {
	if x == nil {
		return SavedCall{}
	}
	return SavedCall{x.id, x.digest, x.part, x.ceiling}
}

func (c SavedCall) exchange() *exchange {
	if c.ID == "" {
		return nil
	}
	return &exchange{c.ID, c.Digest, c.Part, c.Ceiling}
}
