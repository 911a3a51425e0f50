package trail

import (
	"slices"
	"strings"

	"highwater.example/highwater/internal/auditlog"
	"highwater.example/highwater/policy"
)

// tracker follows the live sessions of one host. It judges nothing: every
// taint is the one that a record gives, and the tracker adds where it came from.
type tracker struct {
	*story
	log         *Log
	sessions    map[uint64]*Session
	returns     map[string]policy.Level
	started     bool
	observeOnly bool
}

func newTracker(s *story, l *Log) *tracker {
	return &tracker{story: s, log: l, sessions: map[uint64]*Session{}}
}

// follow applies a record, and fills in the rest of its event.
func (t *tracker) follow(e *Event) error {
	if e.Record.Type == auditlog.Start {
		return t.start(e)
	}
	e.Conversation, e.User, e.ObserveOnly, e.returns = e.Record.Conversation, e.Record.User, t.observeOnly, t.returns
	s := t.sessions[e.Request.Session]
	if s != nil {
		e.Session, e.flow, e.Conversation, e.User = s, s.cause, s.tree.conversation, s.tree.user
	}
	switch op := e.Request.Op; {
	case !e.Record.Replayable():
	case op == "configure" && e.Response.Allow:
		t.configure(e.Request.Policy)
	case op == "open":
		t.open(e)
	case op == "accept":
		t.accept(e)
	case s != nil:
		t.act(e, s)
	}
	return nil
}

func (t *tracker) act(e *Event, s *Session) {
	r, allowed := &e.Request, e.Response.Allow
	switch r.Op {
	case "tool", "batch":
		if level := e.Response.Taint; level > s.Taint {
			t.raise(s, step(e, nil, s.Agent, level, "%s read %s data from tool %s", s.Agent, level, e.toolsRead()))
		}
	case "observe":
		if r.Level > s.Taint {
			e.flow = step(e, nil, s.Agent, r.Level, "the host reported %s data for %s", r.Level, s.Agent)
			t.arrive(e, s)
		}
	case "invoke", "send":
		t.invoke(e, s)
	case "message":
		if e.Other = t.sessions[r.To]; e.Other != nil && allowed {
			t.raise(e.Other, step(e, s.cause, e.Other.Agent, s.Taint, "%s passed %s data to %s in a message", s.Agent, s.Taint, e.Other.Agent))
		}
	case "complete":
		if s != s.tree.root {
			t.complete(e, s)
		}
	case "receive":
		if s.call != nil {
			t.receive(e, s)
		}
	case "answer":
		t.answer(e, s)
	case "close":
		if allowed {
			t.end(e, s)
		}
	case "reset":
		if allowed {
			t.end(e, s)
			t.forget(s.tree)
			e.Other = t.add(&tree{conversation: s.tree.conversation, user: s.tree.user}, nil, e.Response.Session, s.Agent, "")
		}
	}
}

func (t *tracker) configure(p *policy.Policy) {
	t.returns = map[string]policy.Level{}
	if p != nil {
		for name, tool := range p.Tools {
			t.returns[name] = tool.Returns
		}
	}
}

// toolsRead names the tools that raised the taint: of a batch, the allowed ones that return that level.
func (e *Event) toolsRead() string {
	if e.Request.Op == "tool" {
		return e.Request.Tool
	}
	var names []string
	for i, result := range e.Response.Results[:min(len(e.Response.Results), len(e.Request.Calls))] {
		name := e.Request.Calls[i].Tool
		if result.Allow && e.returns[name] == e.Response.Taint && !slices.Contains(names, name) && len(names) < 8 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " and ")
}

func (t *tracker) open(e *Event) {
	r, level := e.Record, e.Request.Taint
	s := t.sessions[e.Response.Session]
	if s == nil && e.Response.Allow {
		s = t.add(&tree{conversation: r.Conversation, user: r.User}, nil, e.Response.Session, r.Agent, e.Request.Task)
	}
	if e.Session = s; s != nil && s.Taint >= level {
		e.flow = s.cause
		return
	}
	if from := t.stored.Get(storedTaint{r.Conversation, r.User, level}); from != nil {
		e.flow = step(e, from, r.Agent, level, "the conversation was opened again, and %s got its %s taint back", r.Agent, level)
	} else {
		e.flow = step(e, nil, r.Agent, level, "%s opened the conversation with a stored %s taint, whose read was not found", r.Agent, level)
	}
	if s != nil {
		t.arrive(e, s)
	}
}

func (t *tracker) invoke(e *Event, caller *Session) {
	r := &e.Request
	if r.Taint > caller.Taint {
		e.flow = step(e, nil, r.Agent, r.Taint, "%s brought %s data of its own to the call from %s", r.Agent, r.Taint, caller.Agent)
	} else if e.Response.Allow {
		e.flow = step(e, caller.cause, r.Agent, caller.Taint, "%s passed its %s taint to %s by calling it", caller.Agent, caller.Taint, r.Agent)
	}
	if !e.Response.Allow {
		return
	}
	e.Other = t.add(caller.tree, caller, e.Response.Session, r.Agent, r.Task)
	t.arrive(e, e.Other)
	if r.Op == "send" {
		t.send(e.Other, e.Record.Envelope)
	}
}

func (t *tracker) complete(e *Event, s *Session) {
	holder, caller := s.highest(), s.Caller
	if e.Other, e.flow = caller, caller.cause; holder.Taint > caller.Taint {
		e.flow = step(e, holder.cause, caller.Agent, holder.Taint, "%s ended and carried %s back to %s", holder.Agent, holder.Taint, caller.Agent)
		t.arrive(e, caller)
	}
	t.end(e, s)
}

// add starts a PUBLIC session beneath caller, or as the tree's root.
func (t *tracker) add(in *tree, caller *Session, handle uint64, agent, task string) *Session {
	t.lastID++
	s := &Session{ID: t.lastID, Log: t.log, Handle: handle, Agent: agent, Task: task, Taint: policy.Public, Caller: caller, tree: in}
	if t.sessions[handle] = s; caller == nil {
		in.root = s
		return s
	}
	if caller.callees == nil {
		caller.callees = map[*Session]bool{}
	}
	caller.callees[s] = true
	return s
}

// arrive raises s by the event's flow, if the record says that it got there.
func (t *tracker) arrive(e *Event, s *Session) {
	if e.Response.Taint >= e.flow.level() {
		t.raise(s, e.flow)
	}
}

func (t *tracker) raise(s *Session, by *Cause) {
	if by.level() <= s.Taint {
		return
	}
	if s.Taint, s.cause = by.Level, by; by.Level > s.tree.cause.level() {
		s.tree.cause = by
		t.store(s.tree)
	}
}

// end removes s and all beneath it.
func (t *tracker) end(e *Event, s *Session) {
	for callee := range s.callees {
		t.end(e, callee)
	}
	if s == s.tree.root {
		t.store(s.tree)
	} else {
		delete(s.Caller.callees, s)
	}
	delete(t.sessions, s.Handle)
	s.Ended, e.Ended = true, append(e.Ended, s)
}
