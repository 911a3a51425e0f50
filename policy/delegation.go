package policy

func (g *Guard) invoke(caller *session, r *Request) *denial {
	callee, taint, no := g.checkInvocation(caller, r)
	if no != nil {
		return no
	}
	g.startCallee(caller, callee, taint, r.Task)
	return nil
}

// checkInvocation returns the agent that caller asks for, and the taint that it would start with.
func (g *Guard) checkInvocation(caller *session, r *Request) (*agent, Level, *denial) {
	if no := g.checkChain(caller); no != nil {
		return nil, 0, no
	}
	callee, no := g.currentAgent(r.Agent)
	if no != nil {
		return nil, 0, no
	}
	taint := max(caller.taint, r.Taint)
	if no := g.checkHop(caller, callee, taint); no != nil {
		return nil, 0, no
	}
	if g.fails(Limit, nil, caller.tree.invocations >= g.rules.invocationLimit()) {
		return nil, 0, tooManyInvocations(g.rules.invocationLimit())
	}
	return callee, taint, g.checkRoom(1, len(callee.id)+len(r.Task))
}

// checkHop is the delegation rule.
func (g *Guard) checkHop(caller *session, callee *agent, taint Level) *denial {
	depth := uint64(caller.depth) + 1
	switch {
	case g.fails(CannotInvoke, caller.agent, !caller.agent.cert.Delegation.CanInvokeAgents):
		return cannotInvoke(caller, callee)
	case g.fails(Cycle, callee, caller.chainHas(callee)):
		return cycle(caller, callee)
	case g.fails(NotAllowed, callee, !callee.callers.has(caller.agent.id)):
		return notACaller(caller, callee)
	case g.fails(Ceiling, callee, taint > min(caller.ceiling(), callee.ceiling())):
		return aboveCeiling(caller, callee, taint)
	case g.fails(Depth, callee, depth > caller.depthLimit()):
		return tooDeep(caller, callee)
	case g.fails(Limit, nil, depth >= maxChain):
		return pastLimit(maxChain, "agents in one chain", "complete a call first")
	}
	return nil
}

func (g *Guard) startCallee(caller *session, callee *agent, taint Level, task []byte) *session {
	caller.tree.invocations++
	return g.start(caller.tree, caller, callee, taint, task)
}

// complete carries the taint back whatever the verdict: that a callee failed,
// or was cut off, can itself tell the caller something.
func (g *Guard) complete(s *session) *denial {
	if g.fails(NoCaller, s.agent, s == s.tree.root) {
		return noCaller(s)
	}
	caller, no := s.caller, g.checkChain(s)
	taint := g.end(s)
	g.raise(caller, taint)
	g.about = caller
	if no != nil {
		return no
	}
	return g.checkCeiling(caller, taint)
}

func (g *Guard) message(s *session, handle uint64) *denial {
	to := g.sessions.find(handle)
	if g.fails(UnknownSession, nil, to == nil) {
		return unknownSession(handle)
	}
	if no := g.checkChain(s); no != nil {
		return no
	}
	switch {
	case g.fails(NotAllowed, to.agent, to.caller != s && s.caller != to):
		return notAdjacent(s, to)
	case g.fails(NotAllowed, to.agent, s.outbound != nil || to.outbound != nil):
		return messageAcrossHosts(s, to)
	}
	if no := g.checkChain(to); no != nil {
		return no
	}
	if no := g.checkCeiling(to, s.taint); no != nil {
		return no
	}
	g.raise(to, s.taint)
	g.about = to
	return nil
}
