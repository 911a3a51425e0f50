package policy

func (g *Guard) open(r *Request) *denial {
	t := g.trees[string(r.Conversation)]
	anothers := t != nil && (t.user != string(r.User) || t.root.agent.id != string(r.Agent)) ||
		r.StoredUser != nil && string(r.StoredUser) != string(r.User)
	if t != nil && !anothers {
		g.about = t.root // on a denial too, so that the user can reset it
	}
	a, no := g.currentAgent(r.Agent)
	if no != nil {
		return no
	}
	if g.fails(ConversationConflict, a, anothers) {
		return conversationConflict(r.Conversation)
	}

	if t != nil {
		if no := g.checkChain(t.root); no != nil {
			return no
		}
		g.raise(t.root, r.Taint)
		return g.checkCeiling(t.root, r.Taint)
	}

	taint := max(Public, r.Taint)
	if g.fails(Ceiling, a, taint > a.ceiling()) {
		return aboveCeiling(nil, a, taint)
	}
	t = newTree(string(r.Conversation), string(r.User))
	if no := g.checkRoom(1, t.size()+len(a.id)+len(r.Task)); no != nil {
		return no
	}
	g.start(t, nil, a, taint, r.Task)
	return nil
}

func (g *Guard) reset(s *session, user []byte) *denial {
	t, a := s.tree, s.agent
	switch {
	case g.fails(ResetForbidden, a, s.caller != nil):
		return resetByCallee(s)
	case g.fails(ResetForbidden, a, t.user != string(user)):
		return resetByStranger(user)
	}
	g.end(s)
	// The old task is history too, so the new root has none.
	g.start(newTree(t.conversation, t.user), nil, a, Public, nil)
	g.details().ClearHistory = true
	return nil
}

func (g *Guard) close(s *session) *denial {
	if g.fails(NotAllowed, s.agent, s != s.tree.root) {
		return closeByCallee(s)
	}
	g.endTree(s.tree)
	return nil
}

func (g *Guard) endTree(t *tree) {
	g.end(t.root)
	g.about, g.decision.ConversationTaint = nil, t.taint
}
