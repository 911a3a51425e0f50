package policy

// exit is one attempt to send what a session holds to a tool or a channel.
type exit struct {
	to         *destination // nil if the policy does not list it
	call       *Call
	recipients []recipient
	// The destination's terms, as a case may have loosened them.
	accepts    Level
	needsTrust bool
	returns    Label // its compartments are the call's own

	deferred   bool
	fault      *Outcome // why the arguments cannot be read
	approvedBy string
	waives     []Code // what the approval let pass
}

func (e *exit) begin(to *destination, call *Call) {
	recipients := e.recipients[:0]
	*e = blank.exit
	e.to, e.call, e.recipients, e.returns.Level = to, call, recipients, Public
	if to != nil {
		e.accepts, e.needsTrust, e.returns.Level, e.returns.Untrusted = to.accepts, to.needsTrust, to.returns, to.returnsUntrusted
	}
	for _, name := range call.Recipients {
		e.recipients = append(e.recipients, recipient{name, givenRecipient})
	}
}

func (g *Guard) output(s *session, r *Request) *Outcome {
	channel := g.rules.channels.Find(r.Channel)
	if g.plainlyAllows(s, channel, &r.Call) {
		return nil
	}
	e := &g.exit
	e.begin(channel, &r.Call)
	denied := g.checkOutput(s, e, r.Channel)
	if denied != nil {
		g.proceeds(s.tree, denied)
		g.offerTicket(s, e, denied)
	}
	return g.conclude(e, denied)
}

func (g *Guard) checkOutput(s *session, e *exit, name []byte) *Outcome {
	if denied := g.checkChain(s); denied != nil {
		return denied
	}
	switch a := s.agent; {
	case s.silenced() && g.fails(NotAllowed, a, true):
		return g.isolated(s, "write to a channel")
	case g.fails(UnknownChannel, a, e.to == nil):
		return g.unlisted(UnknownChannel, "channel", name)
	case g.fails(Capability, a, !e.to.usableBy(a)):
		return g.incapable(a, e.to)
	}
	if denied := g.checkLeaving(s, e); denied != nil || s.label.OnlyLevel() {
		return denied
	}
	held := g.counted(s.tree, &s.label)
	return g.checkScope(s.agent, s.tree.scope, held, held)
}

// breach says which of the three checks that a person may waive fail, and for which recipient, if for one.
type breach struct {
	writeDown, compartment, untrusted bool
	level                             Level // of the destination, with its recipients
	lowest, uncleared                 *recipient
}

func (g *Guard) breachOf(t *tree, held *Label, e *exit) (b breach) {
	if b.level = e.accepts; e.to.requiresRecipients || len(e.recipients) > 0 {
		b.level, b.lowest = g.levelOf(t, e)
	}
	b.writeDown, b.untrusted = held.above(b.level), held.Untrusted && e.needsTrust
	if len(held.Compartments) > 0 {
		b.compartment, b.uncleared = g.uncleared(t, held.Compartments, e)
	}
	return b
}

// checkLeaving checks that what s holds may leave by e.
func (g *Guard) checkLeaving(s *session, e *exit) *Outcome {
	held := g.counted(s.tree, &s.label)
	b := g.breachOf(s.tree, held, e)
	if e.call.Approved != nil && b.codes() != nil && g.approves(s, held, e) {
		e.approvedBy, e.waives = e.call.Approved.By, b.codes()
		return nil
	}
	switch a := s.agent; {
	case g.fails(WriteDown, a, b.writeDown):
		return g.writeDown(s, held, e, &b)
	case len(held.Compartments) > 0 && g.fails(Compartment, a, b.compartment):
		return g.notCleared(s, e, &b)
	case e.needsTrust && g.fails(Untrusted, a, b.untrusted):
		return g.needsTrust(s, e)
	}
	return nil
}

func (g *Guard) observe(s *session, r *Request) *Outcome {
	label, denied := g.given(r), g.checkChain(s)
	if denied == nil {
		denied = g.checkHolding(s, label)
	}
	if g.proceeds(s.tree, denied) || !r.Withhold {
		g.raise(s, label, fromHost)
	}
	return denied
}
