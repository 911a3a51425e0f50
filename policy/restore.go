package policy

// Restore builds a guard from the pieces that load hands to the store, as
// [Guard.Save] gave them. It returns nil if they do not make a whole state.
func Restore(encode EnvelopeEncoder, load func(Store)) *Guard {
	r := &restorer{g: NewGuard(encode)}
	load(r)
	if r.broken || r.unfinished() {
		return nil
	}
	return r.g
}

type restorer struct {
	g      *Guard
	tree   *tree
	path   []*session // from the top of the chain to the last session
	broken bool
}

// unless marks the state as broken unless ok, and reports whether it is broken.
func (r *restorer) unless(ok bool) bool {
	r.broken = r.broken || !ok
	return r.broken
}

func (r *restorer) unfinished() bool { return r.tree != nil && r.tree.root == nil }

func (r *restorer) Begin(p *Policy, lastHandle uint64, replayFloor int64) {
	if p != nil {
		r.unless(r.g.configure(p) == nil)
	}
	r.g.sessions.last, r.g.replays.floor = lastHandle, replayFloor
}

func (r *restorer) Agent(saved SavedAgent) {
	g := r.g
	if r.unless(g.agents.find([]byte(saved.ID)) == nil && len(g.roster) < maxAgents) {
		return
	}
	a := &agent{id: saved.ID, revokedThrough: saved.RevokedThrough, epoch: saved.Epoch}
	if a.revokedThrough < 0 {
		a.revokedThrough = neverRevoked
	}
	if saved.Certificate != nil {
		var no *denial
		a.credential, _, no = newCredential(saved.Certificate)
		a.key = saved.Key
		a.trusted = g.rules.lists(a)
		g.held += a.size
		r.unless(no == nil && g.held <= maxHeld)
	}
	g.enrol(a)
}

func (r *restorer) Envelope(saved SavedEnvelope) {
	if !r.unless(len(r.g.replays.queue) < maxEnvelopes) {
		r.g.replays.add(saved)
	}
}

func (r *restorer) Tree(saved SavedTree) {
	t := newTree(saved.Conversation, saved.User)
	t.taint, t.invocations, t.inbound = saved.Taint, saved.Invocations, saved.Inbound.exchange()
	if t.inbound != nil {
		t.ceiling, t.maxDepth = saved.Ceiling, saved.MaxDepth
	}
	r.unless(!r.unfinished() && (t.inbound != nil || r.g.trees[t.conversation] == nil))
	r.tree, r.path = t, r.path[:0]
}

func (r *restorer) Session(saved SavedSession) {
	g, t, a := r.g, r.tree, r.g.agents.find([]byte(saved.Agent))
	if r.unless(t != nil && a != nil && a.cert != nil && r.fits(saved) && g.checkRoom(1, len(a.id)+len(saved.Task)) == nil) {
		return
	}
	var caller, s *session
	if saved.Depth > 0 {
		caller = r.path[saved.Depth-1]
	}
	if saved.Handle == 0 {
		s = &session{agent: a, tree: t, caller: caller, depth: saved.Depth}
	} else {
		s = g.sessions.add(saved.Handle)
		s.agent = a
		g.attach(s, t, caller, saved.Task)
	}
	s.epoch, s.taint, s.initial = saved.Epoch, saved.Taint, saved.Initial
	s.invokedAt, s.outbound = saved.InvokedAt, saved.Outbound.exchange()
	r.path = append(r.path[:saved.Depth], s)
}

// fits reports whether the session has a place in the tree at hand: first the
// agents on other hosts, if the call is inbound, then the root, then its callees.
func (r *restorer) fits(s SavedSession) bool {
	t, table := r.tree, &r.g.sessions
	switch {
	case s.Depth < 0 || s.Depth >= maxChain || s.Taint > t.taint || s.Handle > table.last || table.find(s.Handle) != nil:
		return false
	case t.root != nil:
		return s.Handle != 0 && t.root.depth < s.Depth && s.Depth <= len(r.path)
	case s.Depth != len(r.path) || s.Outbound.ID != "":
		return false
	case t.inbound != nil:
		return s.Handle == 0 || s.Depth > 0
	}
	return s.Handle != 0
}
