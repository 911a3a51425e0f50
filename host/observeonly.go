package host

import (
	"cmp"

	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// enforce returns the denial, unless observe-only mode waves the request through.
func (s *Session) enforce(r *wire.Request, d *Denial) error {
	if !s.isOpen() || s.guard.observeOnly == nil || s.enforced {
		return d
	}
	switch d.Code {
	case policy.GuardFailed, policy.AuditFailed, policy.BadRequest, policy.UnknownSession:
		return d
	}
	s.guard.observeOnly.Warn("highwater: OBSERVE-ONLY MODE: this would be denied, and goes ahead",
		"op", r.Op, "agent", s.agent, "code", string(d.Code), "reason", d.Reason)

	// The data moves after all, so the module is told that it has arrived.
	reader, level := s.handle, policy.Level(0)
	switch {
	case r.Op == "tool":
		listing, _ := s.guard.query(&wire.Request{Op: "lookup", Tool: r.Tool})
		level = cmp.Or(listing.Tool.Returns, policy.Restricted)
	case r.Op == "message":
		reader, level = r.To, d.Taint
	case r.Op == "invoke":
		level = r.Taint
	case r.Withhold:
		level = r.Level
	}
	if level == 0 {
		return nil
	}
	var response wire.Response
	s.guard.decide(s.agent, &wire.Request{Op: "observe", Session: reader, Level: level}, &response)
	if response.Taint < level {
		return newDenial(&response)
	}
	return nil
}

// ownSession denies a borrowed callee what observe-only mode never waves
// through, and what the module would take for its caller's request.
func (s *Session) ownSession(code policy.Code) *Denial {
	if s == nil || !s.borrowed {
		return nil
	}
	return hostDenial(code, "this callee runs only because of observe-only mode, so it cannot reset or close the conversation, or call another host")
}

// ObserveOnly reports whether enforcement is off. See [WithObserveOnly].
func (g *Guard) ObserveOnly() bool { return g.observeOnly != nil }
