package policy

// proceeds reports whether a request of t goes ahead, given what its checks
// said. In observe-only mode a denied one does too, and is marked as waived: its
// data moves, so it must have all the effects of an allow. t may be nil.
func (g *Guard) proceeds(t *tree, denied *Outcome) bool {
	return denied == nil || g.observeOnly && waive(t, denied)
}

// waive spares a call from another host, whose data this host's mode must not
// put at risk, and a request whose effects the guard could not follow.
func waive(t *tree, denied *Outcome) bool {
	denied.Waived = (t == nil || t.inbound == nil) && denied.Code != BadRequest && !denied.Full
	return denied.Waived
}

// standIn returns the agent of that id or, if it has none, one with no
// certificate, so that observe-only mode can give it a session. That one is not
// listed, because a model may have chosen the id.
func (g *Guard) standIn(id []byte) *agent {
	if a := g.agents.Find(id); a != nil {
		return a
	}
	a := newAgent(string(id))
	a.unlisted = true
	return a
}
