package host

import (
	"cmp"

	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Conversation names a user's conversation with an agent.
type Conversation struct {
	// Agent, User and ID are required. The caller has authenticated User.
	Agent, User, ID string
	// Task is a label for the chain record.
	Task string
	// Taint is what was stored with the conversation's history, if it has any.
	// It only raises.
	Taint policy.Level
}

// Open returns the conversation's root session: the live one, else a new one.
func (g *Guard) Open(c Conversation) (*Session, error) {
	var response wire.Response
	g.decide("", &wire.Request{Op: "open", Agent: c.Agent, User: c.User, Conversation: c.ID, Task: c.Task, Taint: c.Taint}, &response)
	return g.session(c.Agent, &response)
}

// Reset is [Session.Reset] for a conversation that [Guard.Open] may refuse,
// such as one whose taint is above its agent's ceiling.
func (g *Guard) Reset(c Conversation) (*Session, error) {
	var response wire.Response
	g.openForReset(&wire.Request{Op: "open", Agent: c.Agent, User: c.User, Conversation: c.ID}, &response)
	if response.Session == 0 {
		return nil, newDenial(&response)
	}
	root := Session{guard: g, handle: response.Session, agent: c.Agent}
	return root.Reset(c.User)
}

// Reset ends every session of the conversation and returns a new PUBLIC root.
// Call it only when the authenticated user asks, never for a model, and erase
// the conversation's history: that is what makes the new root clean. Erase it
// first, unless its taint is stored with it: a crash may come in between.
func (s *Session) Reset(user string) (*Session, error) {
	if denial := s.ownSession(policy.ResetForbidden); denial != nil {
		return nil, denial
	}
	var response wire.Response
	s.decide(&wire.Request{Op: "reset", User: user}, &response)
	if !response.Allow {
		return nil, newDenial(&response)
	}
	return s.guard.session(s.agent, &response)
}

// Close ends every session of a root's conversation, and returns the taint to
// store with its history. With an error, that is RESTRICTED unless it is known.
func (s *Session) Close() (policy.Level, error) {
	if denial := s.ownSession(policy.NotAllowed); denial != nil {
		return policy.Restricted, denial
	}
	var response wire.Response
	s.decide(&wire.Request{Op: "close"}, &response)
	return cmp.Or(response.ConversationTaint, policy.Restricted), verdict(&response)
}
