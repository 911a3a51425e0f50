package policy

import "slices"

// send is invoke for a callee on another host.
func (g *Guard) send(caller *session, r *Request) *denial {
	if no := checkKeys("key", []string{string(r.Key)}); no != nil {
		return no
	}
	callee, taint, no := g.checkInvocation(caller, r)
	if no != nil {
		return no
	}
	hosts := g.rules.remote[callee.id].Hosts
	if g.fails(UnknownHost, callee, len(hosts) == 0) {
		return noHosts(callee)
	}
	e := &Envelope{
		ID: string(r.ID), Key: string(r.Key), Callee: callee.id, Digest: string(r.Digest),
		IssuedAt: g.now, ExpiresAt: g.now + envelopeLifetime, Audience: hosts,
		Taint: taint, Ceiling: caller.ceiling(), MaxDepth: caller.depthLimit(),
		Chain: make([]Link, caller.depth+1),
	}
	// Such a result may be counted at the callee's ceiling, so no higher one may leave its host.
	if g.rules.remote[callee.id].WithoutReceipt == countAtCeiling {
		e.Ceiling = min(e.Ceiling, callee.ceiling())
	}
	for s := caller; s != nil; s = s.caller {
		a := s.agent
		e.Chain[s.depth] = Link{a.id, a.cert.Owner.ID, a.cert.CreatedAt, a.digest, s.invokedAt, s.initial}
	}
	e.Signed = g.encode(e)
	call := &exchange{id: e.ID, digest: digestOf(e.Signed), ceiling: max(e.Ceiling, callee.ceiling())}
	g.startCallee(caller, callee, taint, r.Task).outbound = call
	g.details().Envelope = e
	return nil
}

// receive judges one part of a remote callee's result.
func (g *Guard) receive(s *session, r *Request) *denial {
	if g.fails(NotAllowed, s.agent, s.outbound == nil) {
		return notRemote(s)
	}
	g.about, g.details().Final = s.caller, r.Final

	no := g.checkReceipt(s, r)
	if no == nil {
		no = g.countReceipt(s, r.Receipt)
	} else if g.rules.remote[s.agent.id].WithoutReceipt == countAtCeiling {
		no = g.countAtCeiling(s)
	}
	if g.details().Final {
		caller := s.caller
		g.raise(caller, g.end(s))
	}
	return no
}

func (g *Guard) checkReceipt(s *session, r *Request) *denial {
	a, receipt := s.agent, r.Receipt
	switch {
	case g.fails(ReceiptMissing, a, receipt == nil):
		return noReceipt(a)
	case g.fails(ReceiptInvalid, a, receipt.Signed == nil):
		return badReceipt(a, "cannot be read")
	case g.fails(ReceiptInvalid, a, !slices.Contains(g.rules.remote[a.id].Hosts, receipt.Key)):
		return badReceipt(a, "is from a host that the policy does not list for it")
	case g.fails(ReceiptInvalid, a, receipt.Envelope != s.outbound.digest):
		return badReceipt(a, "answers another envelope")
	case g.fails(ReceiptInvalid, a, receipt.Part != s.outbound.part):
		return badReceipt(a, "is repeated or out of order")
	case g.fails(ReceiptInvalid, a, r.Final && !receipt.Final):
		return badReceipt(a, "is for a part, and the rest is missing")
	// A refusal shows nothing, so its taint counts whatever came with it.
	case g.fails(ReceiptInvalid, a, receipt.Code == OK && receipt.Digest != string(r.Digest)):
		return badReceipt(a, "is for other bytes")
	case g.fails(ReceiptInvalid, a, !verifies(receipt.Key, receipt.Signed, receipt.Signature)):
		return badReceipt(a, "has a bad signature")
	}
	return nil
}

// countReceipt carries the taint back whatever the verdict, as complete does.
func (g *Guard) countReceipt(s *session, receipt *Receipt) *denial {
	s.outbound.part++
	g.decision.Changed, g.details().Final = true, receipt.Final
	g.raise(s, receipt.Taint)
	g.raise(s.caller, receipt.Taint)
	if no := g.checkResult(s, receipt.Taint); no != nil {
		return no
	}
	if g.fails(RemoteDenied, s.agent, receipt.Code != OK) {
		g.details().RemoteCode = receipt.Code
		return remoteDenied(s.agent, receipt.Code)
	}
	return nil
}

// countAtCeiling takes the callee's own ceiling, not its chain's: a host that
// gives no receipt may not have honoured the envelope either. A certificate or
// a policy that has changed since the call never lowers the count.
func (g *Guard) countAtCeiling(s *session) *denial {
	level := max(s.outbound.ceiling, s.agent.ceiling())
	if no := g.checkResult(s, level); no != nil {
		return no
	}
	g.raise(s, level)
	g.raise(s.caller, level)
	return nil
}

// checkResult checks that a result of s, at that level, may reach its caller.
func (g *Guard) checkResult(s *session, level Level) *denial {
	if no := g.checkChain(s); no != nil {
		return no
	}
	return g.checkCeiling(s.caller, level)
}
