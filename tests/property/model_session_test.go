package property

import (
	"maps"
	"slices"

	. "highwater.example/highwater/policy"
	"highwater.example/highwater/tests/internal/drive"
)

type conversation struct {
	id, user string
	taint    Level
}

type session struct {
	handle       uint64
	agent, task  string
	chain        []*session // root first, itself last
	taint, began Level
	revoked      bool
	in           *conversation
}

func (s *session) raise(level Level) {
	s.taint, s.in.taint = max(s.taint, level), max(s.in.taint, level)
}

func (s *session) caller() *session {
	if len(s.chain) == 1 {
		return nil
	}
	return s.chain[len(s.chain)-2]
}

func (m *model) start(in *conversation, callers []*session, agent, task string, taint Level) *session {
	m.handles++
	s := &session{handle: m.handles, agent: agent, task: task, in: in}
	s.raise(max(Public, taint))
	s.chain, s.began, m.sessions[s.handle] = append(slices.Clone(callers), s), s.taint, s
	return s
}

func (m *model) end(top *session) (taint Level) {
	maps.DeleteFunc(m.sessions, func(_ uint64, s *session) bool {
		beneath := slices.Contains(s.chain, top)
		if beneath {
			taint = max(taint, s.taint)
		}
		return beneath
	})
	return taint
}

func (m *model) chain(s *session) Code {
	code := OK
	for _, link := range s.chain {
		code = first(code, m.cert(m.held[link.agent], link.revoked))
	}
	return code
}

func (m *model) above(agent string, taint Level) Code {
	return when(taint > m.held[agent].Capabilities.MaxClassification, Ceiling)
}

func (m *model) ceiling(s *session, level Level) Code {
	code := OK
	for _, link := range s.chain {
		code = first(code, m.above(link.agent, max(s.taint, level)))
	}
	return code
}

func (m *model) depthLimit(s *session) uint64 {
	limit := uint64(1 << 53)
	for _, link := range s.chain {
		limit = min(limit, m.held[link.agent].Delegation.MaxDelegationDepth)
	}
	return limit
}

// decide returns the code, and the session that the response is about.
func (m *model) decide(r drive.Request) (Code, *session) {
	switch m.now = r.Now; r.Op {
	case "configure":
		m.policy = r.Policy.(Policy)
		return OK, nil
	case "register":
		return m.register(r.Certificate.(Certificate)), nil
	case "revoke":
		m.revoke(r.Agent, r.Through)
		return OK, nil
	case "open":
		return m.open(r)
	}
	s := m.sessions[r.Session]
	if s == nil || r.Op == "message" && m.sessions[r.To] == nil {
		return UnknownSession, s
	}
	switch r.Op {
	case "invoke":
		return m.invoke(s, r)
	case "complete":
		if s.caller() == nil {
			return NoCaller, s
		}
		s.caller().raise(m.end(s))
		return first(m.chain(s), m.ceiling(s.caller(), 0)), s.caller()
	case "message":
		to := m.sessions[r.To]
		if code := first(m.chain(s), when(s.caller() != to && to.caller() != s, NotAllowed), m.chain(to), m.ceiling(to, s.taint)); code != OK {
			return code, s
		}
		to.raise(s.taint)
		return OK, to
	case "tool":
		tool, listed := m.policy.Tools[r.Tool]
		code := first(m.chain(s), when(!listed, UnknownTool), m.capability(s, tool.Integration, tool.Action),
			m.writeDown(s, tool.Accepts, tool.RequiresRecipients, r.Recipients), m.ceiling(s, tool.Returns))
		if code == OK {
			s.raise(tool.Returns)
		}
		return code, s
	case "observe":
		code := first(m.chain(s), m.ceiling(s, r.Level))
		if code == OK || !r.Withhold {
			s.raise(r.Level)
		}
		return code, s
	case "output":
		channel, listed := m.policy.Channels[r.Channel]
		return first(m.chain(s), when(!listed, UnknownChannel),
			when(channel.Integration != "", m.capability(s, channel.Integration, "send_message")),
			m.writeDown(s, channel.Level, channel.RequiresRecipients, r.Recipients)), s
	case "reset":
		if s.caller() != nil || s.in.user != r.User {
			return ResetForbidden, s
		}
		m.end(s)
		return OK, m.start(&conversation{id: s.in.id, user: r.User}, nil, s.agent, "", Public)
	case "close":
		if s.caller() != nil {
			return NotAllowed, s
		}
		m.end(s)
		return OK, &session{in: s.in}
	}
	return OK, s
}

func (m *model) open(r drive.Request) (Code, *session) {
	var root *session
	for _, s := range m.sessions {
		if s.in.id == r.Conversation {
			root = s.chain[0]
		}
	}
	if root == nil {
		if code := first(m.agent(r.Agent), m.above(r.Agent, r.Taint)); code != OK {
			return code, nil
		}
		return OK, m.start(&conversation{id: r.Conversation, user: r.User}, nil, r.Agent, r.Task, r.Taint)
	}
	if root.agent != r.Agent || root.in.user != r.User {
		return first(m.agent(r.Agent), ConversationConflict), nil
	}
	if code := first(m.agent(r.Agent), m.chain(root)); code != OK {
		return code, root
	}
	root.raise(r.Taint)
	return m.ceiling(root, 0), root
}

func (m *model) invoke(s *session, r drive.Request) (Code, *session) {
	taint := max(s.taint, r.Taint)
	if code := first(m.chain(s), m.agent(r.Agent),
		when(!m.held[s.agent].Delegation.CanInvokeAgents, CannotInvoke),
		when(slices.ContainsFunc(s.chain, func(link *session) bool { return link.agent == r.Agent }), Cycle),
		when(!slices.Contains(m.held[r.Agent].Delegation.CanBeInvokedBy, s.agent), NotAllowed),
		m.ceiling(s, taint), m.above(r.Agent, taint),
		when(uint64(len(s.chain)) > m.depthLimit(s), Depth)); code != OK {
		return code, s
	}
	return OK, m.start(s.in, s.chain, r.Agent, r.Task, taint)
}
