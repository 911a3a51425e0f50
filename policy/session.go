package policy

// session is one agent at work.
type session struct {
	handle    uint64 // 0 for an agent of the chain that runs on another host
	agent     *agent
	epoch     uint64 // the agent's, when the session began
	tree      *tree
	taint     Level
	initial   Level // the taint that it began with
	depth     int
	invokedAt int64
	task      []byte
	outbound  *exchange // set if it stands for a callee on another host

	caller     *session
	callees    *session // the first of them
	prev, next *session // its caller's other callees
	sameBucket *session // in sessionTable
}

// tree is what the sessions of one conversation share.
type tree struct {
	conversation, user string
	root               *session
	taint              Level // the highest that any session has held
	invocations        uint64

	// For a call from another host, the envelope and its bounds.
	inbound  *exchange
	ceiling  Level
	maxDepth uint64
}

func newTree(conversation, user string) *tree {
	return &tree{conversation: conversation, user: user, ceiling: Restricted, maxDepth: 1<<64 - 1}
}

// The sizes count the text that a snapshot would hold.

func (s *session) size() int { return len(s.agent.id) + len(s.task) }

func (s *session) chainSize() (size int) {
	for ; s != nil; s = s.caller {
		size += s.size()
	}
	return size
}

func (t *tree) size() int { return len(t.conversation) + len(t.user) }

// start makes a session beneath caller, or the tree's root if it has none yet.
func (g *Guard) start(t *tree, caller *session, a *agent, taint Level, task []byte) *session {
	s := g.sessions.add(g.sessions.last + 1)
	s.agent, s.epoch, s.taint, s.initial, s.invokedAt = a, a.epoch, taint, taint, g.now
	g.attach(s, t, caller, task)
	t.taint = max(t.taint, taint)
	g.about, g.decision.Depth, g.decision.Changed = s, s.depth, true
	return s
}

// attach links s into its tree and charges for what it holds. detach undoes it.
func (g *Guard) attach(s *session, t *tree, caller *session, task []byte) {
	s.tree, s.caller, s.task = t, caller, append(s.task, task...)
	g.held += s.size()
	if caller != nil {
		s.depth = caller.depth + 1
		if s.next = caller.callees; s.next != nil {
			s.next.prev = s
		}
		caller.callees = s
	}
	if t.root == nil {
		t.root = s
		g.held += t.size() + s.caller.chainSize()
		g.sessions.live += s.depth // the agents above it, on other hosts
		if t.inbound == nil {
			g.trees[t.conversation] = t
		}
	}
}

func (g *Guard) detach(s *session) {
	g.held -= s.size()
	if s.next != nil {
		s.next.prev = s.prev
	}
	if s.prev != nil {
		s.prev.next = s.next
	} else if s.caller != nil {
		s.caller.callees = s.next
	}
	if t := s.tree; t.root == s {
		g.held -= t.size() + s.caller.chainSize()
		g.sessions.live -= s.depth
		if t.inbound == nil {
			delete(g.trees, t.conversation)
		}
	}
}

// end removes s and all beneath it, and returns the highest of their taints.
func (g *Guard) end(s *session) Level {
	taint := s.taint
	for s.callees != nil {
		taint = max(taint, g.end(s.callees))
	}
	g.detach(s)
	g.sessions.remove(s)
	g.decision.Changed = true
	return taint
}

// raise is the only way in which a live session's taint changes.
func (g *Guard) raise(s *session, level Level) {
	if level > s.taint {
		s.taint, s.tree.taint = level, max(s.tree.taint, level)
		g.decision.Changed = true
	}
}
