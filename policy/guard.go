// Package policy holds Highwater's rules and their state. It is pure: no I/O,
// clock, randomness or goroutines, and no map order reaches a decision.
//
// Programs use its value types ([Level], [Code], [Policy], [Certificate],
// [ChainRecord]) with package host. [Guard] is what runs inside the module.
//
// Each rule is one call of fails, made in the order that docs/abi.md lists the
// denials. Their wording is apart, in reasons.go.
package policy

// Guard is the state machine. It serves one request at a time.
type Guard struct {
	encode   EnvelopeEncoder
	rules    rules
	agents   index[agent]
	roster   []*agent // the same agents, in the order first seen
	trees    map[string]*tree
	sessions sessionTable
	replays  replayMemory
	held     int // bytes charged against maxHeld

	// The request at hand.
	now          int64
	explain      bool
	about        *session // the session that the decision reports on
	decision     Decision
	trail        trail
	spareDetails Details
	sparePath    Path
	folded       []byte // a recipient, in lower case
}

// NewGuard returns a guard that knows no owner, agent, tool or channel.
func NewGuard(encode EnvelopeEncoder) *Guard {
	return &Guard{encode: encode, trees: map[string]*tree{}}
}

// Decide judges a request and applies its effect. It keeps none of the
// request's byte slices, and the decision is valid until the next call.
func (g *Guard) Decide(r *Request) *Decision {
	g.now, g.explain, g.about = r.Now, r.Explain, nil
	d := &g.decision
	*d = Decision{}
	if r.Explain {
		g.details().Checks = []Check{}
	}

	var t *trail
	if r.Audit {
		t = g.beginTrail(r)
	}
	if no := g.route(r); no != nil {
		g.details().Denial = Verdict(*no)
	} else {
		d.Allow = true
	}
	if s := g.about; s != nil {
		d.Session, d.Taint, d.ConversationTaint = s.handle, s.taint, s.tree.taint
	}
	if t != nil {
		g.details().Audit = g.endTrail(r, t)
	}
	return d
}

// route runs the request's operation. Nil means allowed.
func (g *Guard) route(r *Request) *denial {
	switch r.Op {
	case OpConfigure:
		return g.configure(r.Policy)
	case OpRegister:
		return g.register(r.Certificate)
	case OpRevoke:
		return g.revoke(r)
	case OpOpen:
		return g.open(r)
	case OpAccept:
		return g.accept(r)
	case OpLookup:
		return g.lookup(r.Tool)
	}

	s := g.sessions.find(r.Session)
	if g.fails(UnknownSession, nil, s == nil) {
		return unknownSession(r.Session)
	}
	g.about = s

	switch r.Op {
	case OpInvoke:
		return g.invoke(s, r)
	case OpComplete:
		return g.complete(s)
	case OpMessage:
		return g.message(s, r.To)
	case OpTool:
		return g.tool(s, r)
	case OpBatch:
		return g.batch(s, r.Calls)
	case OpObserve:
		return g.observe(s, r)
	case OpOutput:
		return g.output(s, r)
	case OpReset:
		return g.reset(s, r.User)
	case OpClose:
		return g.close(s)
	case OpSend:
		return g.send(s, r)
	case OpAnswer:
		return g.answer(s, r)
	case OpReceive:
		return g.receive(s, r)
	case OpChain:
		g.details().Chain = g.pathTo(s)
		return nil
	case OpStatus:
		return nil
	}
	return &denial{Code: BadRequest, Reason: "unknown operation"}
}

// fails returns broken, and notes the check if the request asks to explain.
func (g *Guard) fails(check Code, subject *agent, broken bool) bool {
	if g.explain {
		g.note(check, subject, broken)
	}
	return broken
}

func (g *Guard) note(check Code, subject *agent, broken bool) {
	c := Check{Check: check, Passed: !broken}
	if subject != nil {
		c.Subject = subject.id
	}
	d := g.details()
	d.Checks = append(d.Checks, c)
}
