package policy

import "math"

// bounds is what the certificates of a session's chain amount to. It is worked
// out once an era, so that a decision need not walk the chain.
type bounds struct {
	era uint64
	// depthLimit is the greatest depth that a call by the session may have.
	depthLimit uint64
	// ceiling is the lowest in the chain, because all that the session reads flows back up it.
	ceiling Level
	// valid says that every certificate of the chain is good.
	valid bool
	// narrowed says that some call of the chain was narrowed or isolated.
	narrowed bool
}

// era is a time in which the policy stays as it is, and no certificate that
// bounds rest on changes, begins or expires.
type era struct {
	number      uint64
	from, until int64
}

func (g *Guard) newEra() { g.era = era{g.era.number + 1, math.MinInt64, math.MaxInt64} }

// changeTrust follows any change of the policy, a certificate or a revocation.
func (g *Guard) changeTrust() {
	g.newEra()
	g.decision.Changed = true
}

// endEraAt keeps the era on the present side of a moment.
func (g *Guard) endEraAt(moment int64) {
	if moment > g.now {
		g.era.until = min(g.era.until, moment)
	} else {
		g.era.from = max(g.era.from, moment)
	}
}

func (g *Guard) boundsOf(s *session) *bounds {
	if s.era != g.era.number {
		g.settle(s)
	}
	return &s.bounds
}

func (g *Guard) settle(s *session) {
	above := &noBounds
	if s.caller != nil {
		above = g.boundsOf(s.caller)
	} else if in := s.tree.inbound; in != nil {
		above = &bounds{depthLimit: in.maxDepth, ceiling: in.ceiling, valid: true, narrowed: in.isolated}
	}
	if s.agent.unlisted {
		s.agent = g.standIn([]byte(s.agent.id)) // which may have a certificate by now
	}
	a := s.agent
	s.era, s.depthLimit, s.ceiling = g.era.number, min(above.depthLimit, a.depthLimit), min(above.ceiling, a.ceiling)
	s.valid, s.narrowed = g.isGood(a) && s.epoch == a.epoch && above.valid, above.narrowed || s.narrowing != nil
}

var noBounds = bounds{depthLimit: unbounded, ceiling: Restricted, valid: true}

// isGood reports whether a's certificate is good now, and so for all of this era.
func (g *Guard) isGood(a *agent) bool { return a.goodIn == g.era.number || g.findGood(a) }

func (g *Guard) findGood(a *agent) bool {
	g.endEraAt(a.created)
	g.endEraAt(a.expires)
	explain := g.explain
	g.explain = false
	good := g.checkCertificate(a, a.epoch) == nil
	if g.explain = explain; good {
		a.goodIn = g.era.number
	}
	return good
}

// checkChain judges the certificate of each agent of the chain, root first.
func (g *Guard) checkChain(s *session) *Outcome {
	if s.era == g.era.number && s.valid && !g.explain {
		return nil
	}
	return g.walkChain(s)
}

func (g *Guard) walkChain(s *session) *Outcome {
	g.boundsOf(s) // which gives a stand-in the agent that has come since
	if s.caller != nil {
		if denied := g.checkChain(s.caller); denied != nil {
			return denied
		}
	}
	return g.checkCertificate(s.agent, s.epoch)
}

func (s *session) chainHas(a *agent) bool {
	for s != nil && s.agent != a {
		s = s.caller
	}
	return s != nil
}
