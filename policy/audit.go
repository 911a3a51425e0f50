package policy

// Audit says who and what a decision was about, so that a host can log it
// without keeping state of its own. Fields that do not apply are zero.
type Audit struct {
	Conversation, User, Agent, Target, Envelope string
	TaintBefore, TaintAfter                     Level
	Chain                                       *Path
}

// trail notes, before a request takes effect, what it may end or change.
type trail struct {
	Audit
	target      *session
	targetTaint Level
}

func (g *Guard) beginTrail(r *Request) *trail {
	t := &g.trail
	*t = trail{}
	switch r.Op {
	case OpConfigure:
	case OpRegister:
		t.Agent = r.Certificate.AgentID
	case OpRevoke:
		t.Agent = string(r.Agent)
	case OpOpen:
		t.Conversation, t.User, t.Agent = string(r.Conversation), string(r.User), string(r.Agent)
		if live := g.trees[t.Conversation]; live != nil {
			t.target, t.targetTaint = live.root, live.root.taint
		}
	case OpAccept:
		t.Agent = string(r.Agent)
	default:
		if s := g.sessions.find(r.Session); s != nil {
			t.noteSession(s, r, g.sessions.find(r.To))
		}
	}
	return t
}

func (t *trail) noteSession(s *session, r *Request, to *session) {
	t.Conversation, t.User, t.Agent, t.TaintBefore = s.tree.conversation, s.tree.user, s.agent.id, s.taint
	switch r.Op {
	case OpInvoke, OpSend:
		t.Target = string(r.Agent)
	case OpMessage:
		t.target = to
	case OpComplete, OpReceive, OpAnswer:
		t.target = s.caller
	case OpClose, OpReset:
		t.targetTaint = s.tree.taint
	}
	if t.target != nil {
		t.Target, t.targetTaint = t.target.agent.id, t.target.taint
	}
	if s.outbound != nil {
		t.Envelope = s.outbound.id
	} else if s == s.tree.root && s.tree.inbound != nil && (r.Op == OpAnswer || r.Op == OpClose) {
		t.Envelope = s.tree.inbound.id
	}
}

func (g *Guard) endTrail(r *Request, t *trail) *Audit {
	d, s := &g.decision, g.about
	t.TaintAfter = d.Taint
	if s == nil {
		t.TaintAfter = d.ConversationTaint
	}
	switch {
	case s != nil && s == t.target, d.Allow && (r.Op == OpClose || r.Op == OpReset):
		t.TaintBefore = t.targetTaint
	case s != nil && r.Op == OpOpen:
		t.TaintBefore = Public
	}
	if s != nil && (r.Op == OpInvoke || r.Op == OpSend || r.Op == OpAccept) {
		t.Chain = g.pathTo(s)
	}
	if e := g.details().Envelope; e != nil {
		t.Envelope = e.ID
	}
	// Only an authentic envelope gets a session or a receipt, and only its word is logged.
	if e := r.Envelope; r.Op == OpAccept && (s != nil || g.details().Receipt != nil) {
		t.Conversation, t.Envelope, t.Target, t.TaintBefore = remoteConversation(e), e.ID, e.caller(), e.Taint
	}
	return &t.Audit
}
