package host

import (
	"cmp"

	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Session is one agent at work. An allow covers the data that it held at that
// moment, so ask again after each read, for each chunk of a stream too.
// A nil session denies everything.
type Session struct {
	guard  *Guard
	handle uint64
	agent  string
	// borrowed marks a callee that observe-only mode let run on its caller's session.
	borrowed bool
	// enforced marks the sessions of a call from another host, whose data
	// observe-only mode must not put at risk.
	enforced bool
}

// session returns the session that an allowing response names.
func (g *Guard) session(agent string, response *wire.Response) (*Session, error) {
	if !response.Allow {
		return nil, newDenial(response)
	}
	return &Session{guard: g, handle: response.Session, agent: agent}, nil
}

func (s *Session) isOpen() bool { return s != nil && s.guard != nil }

const noSession = "there is no session; the call that would have made it was denied"

func (s *Session) decide(r *wire.Request, response *wire.Response) {
	if !s.isOpen() {
		*response = wire.Denial(policy.UnknownSession, noSession)
		return
	}
	r.Session = s.handle
	s.guard.decide(s.agent, r, response)
}

// ask returns nil if the request may go ahead.
func (s *Session) ask(r *wire.Request) error {
	var response wire.Response
	if s.decide(r, &response); response.Allow {
		return nil
	}
	return s.enforce(r, newDenial(&response))
}

func (s *Session) query(op string) (*wire.Response, error) {
	if !s.isOpen() {
		return new(wire.Denial(policy.UnknownSession, noSession)), hostDenial(policy.UnknownSession, noSession)
	}
	return s.guard.query(&wire.Request{Op: op, Session: s.handle})
}

// Agent returns the id of the session's agent.
func (s *Session) Agent() string {
	if s == nil {
		return ""
	}
	return s.agent
}

// Tool asks to call a tool, whose arguments go to the recipients, if any.
// If allowed, the taint rises at once to what the tool returns.
func (s *Session) Tool(name string, recipients ...string) error {
	return s.ask(&wire.Request{Op: "tool", Tool: name, Recipients: recipients})
}

// Output asks to send what the session holds to a channel and its recipients.
func (s *Session) Output(channel string, recipients ...string) error {
	return s.ask(&wire.Request{Op: "output", Channel: channel, Recipients: recipients})
}

// Observe reports that data of a level has reached the agent. The taint rises
// even if that is denied.
func (s *Session) Observe(level policy.Level) error {
	return s.ask(&wire.Request{Op: "observe", Level: level})
}

// Admit asks to show the agent data of a level. If denied, drop the data
// unseen; the taint is unchanged.
func (s *Session) Admit(level policy.Level) error {
	return s.ask(&wire.Request{Op: "observe", Level: level, Withhold: true})
}

// Message asks to pass what the session holds to its caller or to one of its
// callees, whose taint then rises.
func (s *Session) Message(to *Session) error {
	if !s.isOpen() || !to.isOpen() || to.guard != s.guard {
		return hostDenial(policy.UnknownSession, "a message needs two sessions of one guard")
	}
	if to.handle == s.handle && (s.borrowed || to.borrowed) {
		return nil
	}
	return s.ask(&wire.Request{Op: "message", To: to.handle})
}

// Taint returns the highest level that the session has seen, or RESTRICTED if
// the session has ended or the guard cannot say.
func (s *Session) Taint() policy.Level {
	response, _ := s.query("status")
	return cmp.Or(response.Taint, policy.Restricted)
}

// ConversationTaint returns the highest level that any session of the
// conversation has held, or RESTRICTED if that cannot be told. Store it with
// the history, before it or atomically, and pass it to [Guard.Open] to resume.
func (s *Session) ConversationTaint() policy.Level {
	response, _ := s.query("status")
	return cmp.Or(response.ConversationTaint, policy.Restricted)
}

// Chain returns the path from the root to the session.
func (s *Session) Chain() (policy.ChainRecord, error) {
	response, err := s.query("chain")
	return response.Chain, err
}
