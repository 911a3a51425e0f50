package policy

import "slices"

// accept starts the callee of a call from another host.
func (g *Guard) accept(r *Request) *denial {
	if no := checkKeys("key", []string{string(r.Key)}); no != nil {
		return no
	}
	e := r.Envelope
	if no := g.checkAuthentic(e); no != nil {
		return no
	}
	call := &exchange{id: e.ID, digest: digestOf(e.Signed)}
	no := g.checkDelivery(e, r)
	if no == nil {
		no = g.admit(e, call, r)
	}
	if no != nil {
		g.details().Receipt = call.refusal(r.Key, e.Taint, no.Code)
	}
	return no
}

// checkAuthentic checks that a host which may speak for the caller made e.
func (g *Guard) checkAuthentic(e *Envelope) *denial {
	switch {
	case g.fails(EnvelopeMissing, nil, e == nil):
		return badEnvelope(EnvelopeMissing, "is missing; call through a guarded client")
	case g.fails(EnvelopeInvalid, nil, len(e.Chain) == 0 || len(e.Chain) >= maxChain):
		return badEnvelope(EnvelopeInvalid, "cannot be read")
	case g.fails(EnvelopeInvalid, nil, e.ExpiresAt-e.IssuedAt > envelopeLifetime):
		return badEnvelope(EnvelopeInvalid, "lasts longer than 60 s")
	case g.fails(UnknownHost, nil, !slices.Contains(g.rules.remote[e.caller()].Hosts, e.Key)):
		return hostUnlisted(e)
	case g.fails(EnvelopeSignature, nil, !verifies(e.Key, e.Signed, e.Signature)):
		return badEnvelope(EnvelopeSignature, "has a bad signature; it was altered on the way")
	}
	return nil
}

func (e *Envelope) caller() string { return e.Chain[len(e.Chain)-1].Agent }

// checkDelivery checks that e is for this host, this agent, this task and now.
func (g *Guard) checkDelivery(e *Envelope, r *Request) *denial {
	switch {
	case g.fails(EnvelopeMisaddressed, nil, e.Callee != string(r.Agent)):
		return badEnvelope(EnvelopeMisaddressed, "is for "+show(e.Callee)+", not "+show(string(r.Agent)))
	case g.fails(EnvelopeMisaddressed, nil, !slices.Contains(e.Audience, string(r.Key))):
		return badEnvelope(EnvelopeMisaddressed, "is for another host; the caller's policy must list this host's key for "+show(e.Callee))
	case g.fails(EnvelopeDigest, nil, e.Digest != string(r.Digest)):
		return badEnvelope(EnvelopeDigest, "is for another task; the task was altered on the way")
	case g.fails(EnvelopeExpired, nil, g.now >= e.ExpiresAt+clockSkew):
		return badEnvelope(EnvelopeExpired, "expired at "+formatTime(e.ExpiresAt)+"; send the call again")
	case g.fails(EnvelopeEarly, nil, e.IssuedAt > g.now+clockSkew):
		return badEnvelope(EnvelopeEarly, "is dated "+formatTime(e.IssuedAt)+", over 30 s ahead; set both hosts' clocks")
	// See replayMemory.floor for why a guard that can forget waits.
	case g.fails(EnvelopeEarly, nil, !r.Durable && e.IssuedAt > g.now):
		g.details().RetryAt = e.IssuedAt
		return badEnvelope(EnvelopeEarly, "is dated "+formatTime(e.IssuedAt)+"; ask again then")
	case g.fails(EnvelopeReplayed, nil, g.replays.has(e)):
		return badEnvelope(EnvelopeReplayed, "was accepted before; send the call again")
	case g.fails(EnvelopeReplayed, nil, e.IssuedAt < g.replays.floor):
		return badEnvelope(EnvelopeReplayed, "is older than this guard's memory, so it may be a replay; send the call again")
	}
	return nil
}

// admit judges each hop of the chain again, under this guard's certificates.
func (g *Guard) admit(e *Envelope, call *exchange, r *Request) *denial {
	t := newTree(remoteConversation(e), "")
	t.inbound, t.ceiling, t.maxDepth = call, e.Ceiling, e.MaxDepth

	var caller *session
	inherited := e.Taint
	for depth, link := range e.Chain {
		a, no := g.identify(link)
		if no == nil && caller != nil {
			no = g.checkHop(caller, a, link.Taint)
		}
		if no != nil {
			return no
		}
		caller = &session{agent: a, epoch: a.epoch, tree: t, caller: caller, depth: depth,
			taint: link.Taint, initial: link.Taint, invokedAt: link.InvokedAt}
		inherited = max(inherited, link.Taint)
	}
	caller.taint = inherited

	callee, taint, no := g.checkInvocation(caller, r)
	if no != nil {
		return no
	}
	if no := g.checkRoom(len(e.Chain)+1, t.size()+caller.chainSize()+len(callee.id)+len(r.Task)); no != nil {
		return no
	}
	if g.fails(Limit, nil, g.replays.full(g.now)) {
		return pastLimit(maxEnvelopes, "envelopes that have not expired", "call again in a minute")
	}
	g.replays.remember(e, g.now)
	g.startCallee(caller, callee, taint, r.Task)
	return nil
}

func remoteConversation(e *Envelope) string { return "remote:" + e.ID }

// identify finds this guard's own certificate for an agent of a chain. It may
// be older or newer than the other host's, but not a stranger's or a rival.
func (g *Guard) identify(link Link) (*agent, *denial) {
	a := g.agents.find([]byte(link.Agent))
	created, readable := parseTime(link.CreatedAt)
	switch {
	case g.fails(EnvelopeInvalid, a, !readable):
		return nil, badEnvelope(EnvelopeInvalid, "cannot be read")
	case g.fails(UnknownAgent, a, a == nil || a.cert == nil):
		return nil, unknownAgent(link.Agent)
	case g.fails(CertConflict, a, link.Owner != a.cert.Owner.ID):
		return nil, anotherOwners(a, link.Owner)
	case g.fails(CertConflict, a, created == a.created && link.Certificate != a.digest):
		return nil, notNewer(a)
	case g.fails(CertRevoked, a, created <= a.revokedThrough):
		return nil, revoked(a, created)
	}
	return a, g.checkCertificate(a, a.epoch)
}

// answer issues the receipt for the next part of an accepted call's result.
func (g *Guard) answer(s *session, r *Request) *denial {
	t := s.tree
	if g.fails(NoCaller, s.agent, t.inbound == nil || s != t.root) {
		return notAccepted(s)
	}
	taint := s.taint
	if r.Final {
		taint = t.taint
	}
	no := g.checkResult(s, taint)
	if no != nil {
		g.details().Receipt = t.inbound.refusal(r.Key, t.taint, no.Code)
	} else {
		g.details().Receipt = &Receipt{Envelope: t.inbound.digest, Key: string(r.Key), Digest: string(r.Digest),
			Part: t.inbound.part, Final: r.Final, Taint: taint, Code: OK}
	}
	t.inbound.part++
	g.decision.Changed = true
	if g.details().Receipt.Final {
		g.endTree(t)
	}
	return no
}

// refusal is a final receipt for no bytes.
func (x *exchange) refusal(key []byte, taint Level, code Code) *Receipt {
	return &Receipt{Envelope: x.digest, Key: string(key), Digest: digestOf(nil), Part: x.part, Final: true, Taint: taint, Code: code}
}
