package trail

import (
	"cmp"
	"fmt"

	"highwater.example/highwater/policy"
)

// awaits reports whether e takes an envelope or a receipt whose making has not been read.
func (t *tracker) awaits(e *Event) bool {
	if e.Request.Op == "accept" {
		return e.Record.Envelope != "" && t.calls.Get(e.Record.Envelope) == nil
	}
	s := t.sessions[e.Request.Session]
	return s != nil && s.call != nil && s.call.issued <= s.call.received
}

func (t *tracker) send(standIn *Session, envelope string) {
	standIn.call = &call{standIn: standIn}
	t.calls.Put(envelope, standIn.call)
}

func (t *tracker) accept(e *Event) {
	r := e.Record
	if r.Envelope == "" {
		return // it was not authentic, so nothing is known of it
	}
	c := t.calls.Get(r.Envelope)
	switch own, inherited := e.Request.Taint, r.TaintBefore; {
	case own > inherited:
		e.flow = step(e, nil, r.Agent, own, "%s brought %s data of its own to the call from %s", r.Agent, own, r.Target)
	case c == nil:
		e.flow = step(e, nil, r.Agent, inherited, "%s got a %s call from %s, whose host's log has the read", r.Agent, inherited, r.Target)
	default:
		e.flow = step(e, c.standIn.cause, r.Agent, inherited, "%s got the %s call from %s on another host", r.Agent, inherited, r.Target)
	}
	if c != nil {
		e.Session, e.Conversation, e.User = c.standIn, c.standIn.tree.conversation, c.standIn.tree.user
	}
	if !e.Response.Allow {
		if c != nil && e.Response.Code != policy.EnvelopeEarly && e.Response.Code != policy.EnvelopeReplayed {
			c.issue(e, e.flow)
		}
		return
	}
	in := &tree{conversation: r.Conversation, envelope: r.Envelope}
	if r.Chain != nil {
		for _, entry := range r.Chain.Chain[:max(len(r.Chain.Chain)-1, 0)] {
			in.above = append(in.above, entry.AgentID)
		}
	}
	e.Session = t.add(in, nil, e.Response.Session, r.Agent, e.Request.Task)
	join(e.Session, c)
	t.arrive(e, e.Session)
}

// join makes an accepted session part of its caller's conversation, if that is known.
func join(s *Session, c *call) {
	if c == nil {
		return
	}
	from := c.standIn
	s.ID, s.Caller, s.Task = from.ID, from.Caller, cmp.Or(s.Task, from.Task)
	s.tree.call, s.tree.conversation, s.tree.user = c, from.tree.conversation, from.tree.user
}

func (t *tracker) answer(e *Event, s *Session) {
	receipt := ReadToken(e.Response.Sign)
	if receipt.Taint > s.Taint {
		e.flow = s.tree.cause
	}
	if c := s.tree.call; c != nil && e.Response.Sign != "" {
		c.issue(e, step(e, e.flow, s.Agent, receipt.Taint, "%s answered %s with a %s receipt", s.Agent, e.Record.Target, receipt.Taint))
	}
	if receipt.Final {
		t.end(e, s)
	}
}

// issue notes a receipt, and how it came by its taint.
func (c *call) issue(e *Event, cause *Cause) {
	if c.issued++; cause.level() > c.cause.level() {
		c.cause = cause
	}
	if no := &e.Response; !no.Allow {
		what := fmt.Sprintf("the guard of %s's host answered %s: %s", e.Record.Agent, no.Code, no.Reason)
		c.refusal = &Cause{e.Log.Name, e.Record.Seq, e.Record.Time, e.Request.Op, e.Record.Agent, cause.level(), what, nil}
		if no.Code == policy.Ceiling {
			c.refusal.from = e.flow
		}
	}
}

func (t *tracker) receive(e *Event, s *Session) {
	c, caller := s.call, s.Caller
	if e.Request.Receipt != "" {
		c.received++
	}
	if e.Other, e.flow = caller, caller.cause; e.Response.Taint > caller.Taint {
		switch level := e.Response.Taint; level {
		case c.cause.level():
			e.flow = step(e, c.cause, caller.Agent, level, "%s's receipt carried %s back to %s", s.Agent, level, caller.Agent)
		case ReadToken(e.Request.Receipt).Taint:
			e.flow = step(e, nil, caller.Agent, level, "%s got a %s result from %s, whose host's log has the read", caller.Agent, level, s.Agent)
		default:
			e.flow = step(e, nil, caller.Agent, level, "%s got a result from %s with no valid receipt, counted as %s", caller.Agent, s.Agent, level)
		}
		t.raise(caller, e.flow)
		t.raise(s, e.flow)
	}
	if e.Response.Code == policy.RemoteDenied {
		e.flow = c.refusal
	}
	if e.Response.Final {
		t.end(e, s)
	}
}
