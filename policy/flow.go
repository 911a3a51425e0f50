package policy

func (g *Guard) tool(s *session, r *Request) *denial {
	if no := g.checkChain(s); no != nil {
		return no
	}
	returns, no := g.checkTool(s, r.Tool, r.Recipients)
	if no != nil {
		return no
	}
	g.raise(s, returns)
	return nil
}

// batch judges every call against the same taint: a model wrote all their
// arguments before it saw any of their results.
func (g *Guard) batch(s *session, calls []Call) *denial {
	if no := g.checkChain(s); no != nil {
		return no
	}
	taint, denied := s.taint, 0
	results := make([]Verdict, len(calls))
	for i, call := range calls {
		if returns, no := g.checkTool(s, call.Tool, call.Recipients); no != nil {
			results[i] = Verdict(*no)
			denied++
		} else {
			results[i].Code = OK
			taint = max(taint, returns)
		}
	}
	g.raise(s, taint)
	g.details().Results = results
	if g.fails(SomeDenied, s.agent, denied > 0) {
		return someDenied(s, denied, len(calls))
	}
	return nil
}

// checkTool returns the level of what the tool would hand to s.
func (g *Guard) checkTool(s *session, name []byte, recipients [][]byte) (Level, *denial) {
	tool := g.rules.tools.find(name)
	if g.fails(UnknownTool, s.agent, tool == nil) {
		return 0, unlisted(UnknownTool, "tool", name)
	}
	if no := g.checkLeaving(s, tool, recipients); no != nil {
		return 0, no
	}
	return tool.returns, g.checkCeiling(s, tool.returns)
}

// lookup tells a host how the policy in force describes a tool.
func (g *Guard) lookup(name []byte) *denial {
	if g.fails(UnknownTool, nil, g.rules.tools.find(name) == nil) {
		return unlisted(UnknownTool, "tool", name)
	}
	g.details().Tool = new(g.rules.source.Tools[string(name)])
	return nil
}

func (g *Guard) output(s *session, r *Request) *denial {
	if no := g.checkChain(s); no != nil {
		return no
	}
	channel := g.rules.channels.find(r.Channel)
	if g.fails(UnknownChannel, s.agent, channel == nil) {
		return unlisted(UnknownChannel, "channel", r.Channel)
	}
	return g.checkLeaving(s, channel, r.Recipients)
}

// checkLeaving checks that what s holds may leave for a tool or a channel.
func (g *Guard) checkLeaving(s *session, to *destination, recipients [][]byte) *denial {
	a := s.agent
	capable := to.open || a.integrations.has(to.integration) && a.actions.has(to.action)
	if g.fails(Capability, a, !capable) {
		return incapable(a, to)
	}
	level, lowest := g.levelOf(to, recipients)
	if g.fails(WriteDown, a, s.taint > level) {
		return writeDown(s, to, level, lowest)
	}
	return nil
}

func (g *Guard) observe(s *session, r *Request) *denial {
	no := g.checkChain(s)
	if no == nil {
		no = g.checkCeiling(s, r.Level)
	}
	if no == nil || !r.Withhold {
		g.raise(s, r.Level)
	}
	return no
}
