package policy

// Source says where a label came from, if not from a session.
type Source string

// The sources, as the audit log names them.
const (
	fromTool      Source = "tool"
	fromHost      Source = "host"
	fromEnvelope  Source = "envelope"
	fromReceipt   Source = "receipt"
	fromIsolation Source = "isolation"
	fromPolicy    Source = "policy"
)

// raise is the only way in which a live session's label changes. It returns the
// audit's note of the flow, if the label rose and there is an audit.
func (g *Guard) raise(s *session, label *Label, from Source) *Flow {
	if label.flowsTo(&s.label) {
		return nil
	}
	t := s.tree
	// The conversation takes what the session now holds, which may have widened past label.
	if g.rise(&s.label, label, t.scope); s.isolated {
		g.rise(&t.label, new(s.label.trusted()), t.scope)
	} else {
		g.rise(&t.label, &s.label, t.scope)
	}
	g.decision.Changed = true
	return g.noteFlow(s, label, from)
}

// rise joins label into one that the guard holds. It cannot refuse, so a full
// guard keeps "*" in place of the compartments.
func (g *Guard) rise(held, label *Label, scope []string) {
	if label.OnlyLevel() {
		held.Level = max(held.Level, label.Level)
		return
	}
	g.held -= sizeOf(held.Compartments)
	*held = held.Join(*label).within(scope)
	if g.held+sizeOf(held.Compartments) > maxHeld && held.Compartments != nil {
		held.Compartments = anyCompartment
	}
	g.held += sizeOf(held.Compartments)
}

// pass raises one session by a label that comes from another.
func (g *Guard) pass(from, to *session, label *Label) {
	if flow := g.raise(to, label, ""); flow != nil {
		flow.From = from.handle
	}
}

// returnToCaller passes up to the caller of s what it and all beneath it hold.
func (g *Guard) returnToCaller(s *session) {
	for callee := s.callees; callee != nil; callee = callee.next {
		g.returnToCaller(callee)
	}
	g.pass(s, s.caller, s.result())
}

// given joins the labels that the host sent with a request. It returns nil if there are none.
func (g *Guard) given(r *Request) *Label {
	if !r.givesLabel() {
		return nil
	}
	g.brought = Label{Level: max(r.Taint, r.Level)}
	if r.Label != nil {
		g.brought = g.brought.Join(*r.Label)
	}
	if r.OlderTaint != 0 {
		g.brought = g.brought.Join(g.rules.older(r.OlderTaint))
	}
	return &g.brought
}

// checkHolding checks that s may hold its own label and another, which may be nil.
func (g *Guard) checkHolding(s *session, more *Label) *Outcome {
	held := g.counted(s.tree, &s.label)
	if more == nil {
		more = held
	}
	more = g.counted(s.tree, more)
	if ceiling := g.boundsOf(s).ceiling; g.fails(Ceiling, s.agent, held.above(ceiling) || more.above(ceiling)) {
		return g.aboveCeiling(s, s.agent, more.Level)
	}
	if len(held.Compartments)+len(more.Compartments) == 0 {
		return nil
	}
	return g.checkScope(s.agent, s.tree.scope, held, more)
}
