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
	b := bounds{g.era.number, unbounded, Restricted, true}
	if s.caller != nil {
		b = *g.boundsOf(s.caller)
	} else if in := s.tree.inbound; in != nil {
		b.depthLimit, b.ceiling = in.maxDepth, in.ceiling
	}
	if s.agent.unlisted {
		s.agent = g.standIn([]byte(s.agent.id)) // which may have a certificate by now
	}
	a, explain := s.agent, g.explain
	g.endEraAt(a.created)
	g.endEraAt(a.expires)
	g.explain = false
	s.bounds = bounds{b.era, min(b.depthLimit, a.depthLimit), min(b.ceiling, a.ceiling), b.valid && g.checkCertificate(a, s.epoch) == nil}
	g.explain = explain
}

// checkChain judges the certificate of each agent of the chain, root first.
func (g *Guard) checkChain(s *session) *Outcome {
	if g.boundsOf(s).valid && !g.explain {
		return nil
	}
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
