package explore

import (
	"errors"
	"slices"

	. "highwater.example/highwater/policy"
)

// tracker plays a host that obeys the guard, and follows where data goes. It
// acts on verdicts and handles, and never judges by the guard's taint. Of the
// data that an agent has seen, only the highest level can matter, so it keeps that.
type tracker struct {
	sessions         []holder // each after its caller
	history          Level    // the highest in the conversation's stored messages
	stored           Level    // the conversation_taint that the host stored with them
	revoked, renewed bool     // agent b
}

type holder struct {
	handle, caller uint64
	agent          string
	seen           Level
	cutOff         bool // it was live when its agent was revoked
}

var (
	errWriteDown = errors.New("data left for a lower destination")
	errCeiling   = errors.New("an agent was handed data above a ceiling of its chain")
	errCycle     = errors.New("an agent is in a chain twice")
	errDepth     = errors.New("a chain is too deep")
	errRevoked   = errors.New("a revoked agent's chain was allowed to act")
	errReset     = errors.New("the history was erased, but not by its user")
	errSession   = errors.New("the guard and the host disagree on who is at work")
)

func unless(holds bool, err error) error {
	if holds {
		return nil
	}
	return err
}

func (t *tracker) find(handle uint64) *holder {
	if i := slices.IndexFunc(t.sessions, func(s holder) bool { return s.handle == handle }); i >= 0 {
		return &t.sessions[i]
	}
	return nil
}

// chain returns s, its caller, and so on up.
func (t *tracker) chain(s *holder) (chain []*holder) {
	for ; s != nil; s = t.find(s.caller) {
		chain = append(chain, s)
	}
	return chain
}

func (t *tracker) profile(agent string) profile {
	if agent == "b" && t.renewed {
		return renewed
	}
	return profiles[agent]
}

// arrive notes data that reaches s whatever the guard says.
func (t *tracker) arrive(s *holder, data Level) {
	s.seen, t.history = max(s.seen, data), max(t.history, data)
}

// hand notes data that reaches s because the guard allowed it.
func (t *tracker) hand(s *holder, data Level) error {
	t.arrive(s, data)
	for _, above := range t.chain(s) {
		if s.seen > t.profile(above.agent).ceiling {
			return errCeiling
		}
	}
	return t.act(s)
}

func (t *tracker) act(s *holder) error {
	revoked := func(s *holder) bool { return s.cutOff || s.agent == "b" && t.revoked && !t.renewed }
	return unless(!slices.ContainsFunc(t.chain(s), revoked), errRevoked)
}

func (t *tracker) leave(s holder, destination []byte, recipients [][]byte) error {
	cleared := !slices.ContainsFunc(recipients, func(r []byte) bool { return levelAt(r, 0) < s.seen })
	return errors.Join(unless(cleared && s.seen <= levelAt(destination, 0), errWriteDown), t.act(&s))
}

func (t *tracker) begin(handle, caller uint64, agent string) *holder {
	t.sessions = append(t.sessions, holder{handle: handle, caller: caller, agent: agent, seen: Public})
	return t.find(handle)
}

// end removes a session and all beneath it, and returns what they had seen.
func (t *tracker) end(handle uint64) (seen Level) {
	ended := map[uint64]bool{handle: true}
	t.sessions = slices.DeleteFunc(t.sessions, func(s holder) bool {
		if ended[s.handle] = ended[s.handle] || ended[s.caller]; ended[s.handle] {
			seen = max(seen, s.seen)
		}
		return ended[s.handle]
	})
	return seen
}

// follow does what the decision allows, and returns the invariant that this breaks.
func (t *tracker) follow(r *Request, d *Decision) error {
	if d.ConversationTaint != 0 {
		t.stored = d.ConversationTaint
	}
	s, allowed := t.find(r.Session), d.Allow
	switch {
	case !allowed && d.Details.Denial.Code == UnknownSession:
		return errSession
	case r.Op == OpObserve && !allowed && !r.Withhold:
		t.arrive(s, r.Level)
	case r.Op == OpComplete && s.caller != 0:
		// Even a failure tells the caller something of what the callee saw.
		caller, cutOff := s.caller, t.act(s)
		seen := t.end(s.handle)
		if t.arrive(t.find(caller), seen); allowed {
			return errors.Join(cutOff, t.hand(t.find(caller), seen))
		}
	case r.Op == OpBatch:
		var err error
		writer := *s // the model wrote every call before it saw a result
		for i, result := range d.Details.Results {
			if tool := r.Calls[i].Tool; result.Code == OK {
				err = errors.Join(err, t.leave(writer, tool, nil), t.hand(s, levelAt(tool, 1)))
			}
		}
		return err
	case allowed:
		return t.followAllowed(s, r, d)
	}
	return nil
}

func (t *tracker) followAllowed(s *holder, r *Request, d *Decision) error {
	switch r.Op {
	case OpRegister:
		t.renewed = true
	case OpRevoke:
		t.revoked = true
		for i := range t.sessions {
			t.sessions[i].cutOff = t.sessions[i].agent == "b"
		}
	case OpOpen:
		if len(t.sessions) == 0 {
			t.begin(d.Session, 0, string(r.Agent))
		}
		root := &t.sessions[0]
		return errors.Join(unless(root.handle == d.Session && root.agent == string(r.Agent), errSession), t.hand(root, max(t.history, r.Taint)))
	case OpInvoke:
		return t.invoke(*s, string(r.Agent), r.Taint, d.Session)
	case OpMessage:
		return errors.Join(t.act(s), t.hand(t.find(r.To), s.seen))
	case OpTool:
		return errors.Join(t.leave(*s, r.Tool, r.Recipients), t.hand(s, levelAt(r.Tool, 1)))
	case OpObserve:
		return t.hand(s, r.Level)
	case OpOutput:
		return t.leave(*s, r.Channel, r.Recipients)
	case OpClose:
		t.sessions = nil
		return unless(s.caller == 0, errSession)
	case OpReset:
		t.sessions, t.history = nil, Public
		t.begin(d.Session, 0, s.agent)
		return unless(s.caller == 0 && string(r.User) == "u", errReset)
	default:
		return errSession
	}
	return nil
}

func (t *tracker) invoke(caller holder, agent string, own Level, handle uint64) error {
	callers := t.chain(&caller)
	for _, above := range callers {
		if err := errors.Join(unless(above.agent != agent, errCycle), unless(len(callers) <= t.profile(above.agent).depth, errDepth)); err != nil {
			return err
		}
	}
	return t.hand(t.begin(handle, caller.handle, agent), max(caller.seen, own))
}
