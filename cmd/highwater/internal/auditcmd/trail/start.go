package trail

import (
	"errors"

	"highwater.example/highwater/abi"
	"highwater.example/highwater/internal/auditlog"
	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// start follows a start record. A snapshot matters only in the first: after
// that, the records have told all that it holds.
func (t *tracker) start(e *Event) error {
	first := !t.started
	t.started, t.observeOnly, e.Request.Op = true, e.Record.ObserveOnly, auditlog.Start
	if e.Record.Snapshot == nil {
		for _, s := range t.sessions {
			if s == s.tree.root {
				t.end(e, s)
			}
		}
		t.configure(nil)
		return nil
	}
	if !first {
		return nil
	}
	snapshot, err := auditlog.ReadSnapshot(t.log.Dir, e.Record)
	if err != nil {
		return err
	}
	const frameHeader = 4
	machine, response := abi.NewMachine(), new(wire.Response)
	if err := wire.NewCodec().Decode(machine.Restore(snapshot)[frameHeader:], response); err != nil {
		return err
	} else if !response.Allow {
		return errors.New(e.Record.Snapshot.File + ": " + response.Reason)
	}
	machine.Save(&seed{tracker: t, start: e})
	return nil
}

// seed is a [policy.Store] that gives a tracker the sessions of a snapshot.
type seed struct {
	*tracker
	start *Event
	tree  *tree
	path  []*Session // the last session at each depth, from the root
}

func (s *seed) Begin(p *policy.Policy, _ uint64, _ int64) { s.configure(p) }
func (*seed) Agent(policy.SavedAgent)                     {}
func (*seed) Envelope(policy.SavedEnvelope)               {}

func (s *seed) Tree(saved policy.SavedTree) {
	s.tree, s.path = &tree{conversation: saved.Conversation, user: saved.User, envelope: saved.Inbound.ID}, nil
}

func (s *seed) Session(saved policy.SavedSession) {
	if saved.Handle == 0 {
		s.tree.above = append(s.tree.above, saved.Agent)
		return
	}
	var caller *Session
	if s.path = s.path[:saved.Depth-len(s.tree.above)]; len(s.path) > 0 {
		caller = s.path[len(s.path)-1]
	}
	session := s.add(s.tree, caller, saved.Handle, saved.Agent, string(saved.Task))
	if s.path = append(s.path, session); caller == nil {
		join(session, s.calls.Get(s.tree.envelope))
	}
	s.raise(session, step(s.start, nil, saved.Agent, saved.Label.Level, "%s already held %s; the read was in a pruned segment", saved.Agent, saved.Taint))
	if saved.Outbound.ID != "" {
		s.send(session, saved.Outbound.ID)
	}
}
