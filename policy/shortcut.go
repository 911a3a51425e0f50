package policy

// Two shortcuts for the commonest allows, in which only levels are in play and
// none rises. They never deny. With explain they stand aside, which is how tests
// hold them to the full checks.

// plainlyReturns is for a callee that has nothing to bring back.
func (g *Guard) plainlyReturns(s *session) bool {
	if g.explain || s.callees != nil || s.narrowing != nil || s.epoch != s.agent.epoch || !g.isGood(s.agent) {
		return false
	}
	chain, held := g.boundsOf(s.caller), &s.caller.label
	return chain.valid && s.label.OnlyLevel() && held.OnlyLevel() && !s.label.above(held.Level) && !held.above(chain.ceiling)
}

// plainlyAllows is for a call or an output that names nobody.
func (g *Guard) plainlyAllows(s *session, to *destination, call *Call) bool {
	if to == nil || !to.onlyLevelsMatter() || g.explain || len(call.Recipients)+len(call.Refused) > 0 || call.Arguments != nil {
		return false
	}
	chain, held := g.boundsOf(s), &s.label
	return chain.valid && !chain.narrowed && held.OnlyLevel() &&
		!held.above(min(to.accepts, chain.ceiling)) && to.returns <= held.Level && to.usableBy(s.agent)
}

// onlyLevelsMatter reports whether a trusted session's call, with no arguments, is judged by levels alone.
func (d *destination) onlyLevelsMatter() bool {
	return !d.requiresRecipients && !d.readsArguments && !d.returnsUntrusted && !d.labelsResults
}
