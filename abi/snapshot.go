package abi

import (
	"bytes"
	"slices"

	"highwater.example/highwater/policy"
)

// A snapshot is this line, then a stream of msgpack values: those of
// Store.Begin, then pieces that each start with their kind, then endPiece.
// Users store snapshots, so a change of this form needs a new version, and the
// reader of every old one stays.
const snapshotPrefix = "highwater-state-v1\n"

const (
	endPiece = iota
	agentPiece
	envelopePiece
	treePiece
	sessionPiece
)

// Snapshot returns the whole state.
func (m *Machine) Snapshot() []byte {
	m.begin()
	m.out.b = append(slices.Grow(m.out.b, m.guard.Size()), snapshotPrefix...) // growing by steps would take several times the memory
	m.guard.Save(stateWriter{&m.out})
	m.out.integer(endPiece)
	return m.frame()
}

// Save hands the whole state to a store, for tools that read snapshots.
func (m *Machine) Save(to policy.Store) { m.guard.Save(to) }

// Restore replaces the state with a snapshot's, and returns a response.
func (m *Machine) Restore(snapshot []byte) []byte {
	body, known := bytes.CutPrefix(snapshot, []byte(snapshotPrefix))
	if !known {
		return m.answer(policy.BadRequest, "this is not a snapshot, or a later release wrote it")
	}
	r := &reader{b: body}
	guard := policy.Restore(encodeEnvelope, r.state)
	if r.end(); guard == nil || r.fault != nil {
		return m.answer(policy.BadRequest, "the snapshot is damaged")
	}
	m.guard = guard
	return m.answer(policy.OK, "")
}

type stateWriter struct{ *writer }

func (w stateWriter) integers(values ...uint64) {
	for _, n := range values {
		w.integer(n)
	}
}

func (w stateWriter) Begin(p *policy.Policy, lastHandle uint64, replayFloor int64) {
	if p == nil {
		w.null()
	} else {
		w.policy(p)
	}
	w.integers(lastHandle, uint64(replayFloor))
}

func (w stateWriter) Agent(a policy.SavedAgent) {
	w.integers(agentPiece, a.Epoch)
	w.text(a.ID)
	w.text(a.Key)
	if a.RevokedThrough < 0 {
		w.null()
	} else {
		w.integer(uint64(a.RevokedThrough))
	}
	if a.Certificate == nil {
		w.null()
	} else {
		w.certificate(a.Certificate)
	}
}

func (w stateWriter) Envelope(e policy.SavedEnvelope) {
	w.integers(envelopePiece, uint64(e.IssuedAt))
	w.text(e.Identity)
}

func (w stateWriter) Tree(t policy.SavedTree) {
	w.integers(treePiece, uint64(t.Taint), uint64(t.Ceiling), t.Invocations, min(t.MaxDepth, maxInteger))
	w.text(t.Conversation)
	w.text(t.User)
	w.call(t.Inbound)
}

func (w stateWriter) Session(s policy.SavedSession) {
	w.integers(sessionPiece, s.Handle, s.Epoch, uint64(s.Depth), uint64(s.Taint), uint64(s.Initial), uint64(s.InvokedAt))
	w.text(s.Agent)
	w.bytes(s.Task)
	if w.call(s.Outbound); s.Outbound.ID != "" {
		w.integer(uint64(s.Outbound.Ceiling))
	}
}

func (w stateWriter) call(c policy.SavedCall) {
	if c.ID == "" {
		w.null()
		return
	}
	w.text(c.ID)
	w.text(c.Digest)
	w.integer(c.Part)
}

// state mirrors stateWriter. Go evaluates the calls in a literal from left to right.
func (r *reader) state(to policy.Store) {
	var p *policy.Policy
	if !r.null() {
		p = r.policy()
	}
	if lastHandle, floor := r.integer(), r.integer(); r.fault == nil {
		to.Begin(p, lastHandle, int64(floor))
	}
	for r.fault == nil {
		r.listed = 0 // each piece came in a request of its own
		switch r.integer() {
		case endPiece:
			return
		case agentPiece:
			a := policy.SavedAgent{Epoch: r.integer(), ID: r.name(), Key: r.name(), RevokedThrough: -1}
			if !r.null() {
				a.RevokedThrough = int64(r.integer())
			}
			if !r.null() {
				a.Certificate = r.certificate()
			}
			to.Agent(a)
		case envelopePiece:
			to.Envelope(policy.SavedEnvelope{IssuedAt: int64(r.integer()), Identity: r.name()})
		case treePiece:
			to.Tree(policy.SavedTree{Taint: r.rank(), Ceiling: r.rank(), Invocations: r.integer(), MaxDepth: r.integer(),
				Conversation: r.name(), User: r.name(), Inbound: r.call()})
		case sessionPiece:
			to.Session(policy.SavedSession{Handle: r.integer(), Epoch: r.integer(), Depth: int(r.integer()),
				Taint: r.rank(), Initial: r.rank(), InvokedAt: int64(r.integer()),
				Agent: r.name(), Task: r.text(maxTask), Outbound: r.outboundCall()})
		default:
			r.fail("unknown piece")
		}
	}
}

// rank reads a level stored as its number.
func (r *reader) rank() policy.Level {
	n := r.integer()
	if n < uint64(policy.Public) || n > uint64(policy.Restricted) {
		r.fail("unknown level")
	}
	return policy.Level(n)
}

func (r *reader) call() policy.SavedCall {
	if r.null() {
		return policy.SavedCall{}
	}
	return policy.SavedCall{ID: string(r.hex(idSize)), Digest: string(r.hex(digestSize)), Part: r.integer()}
}

func (r *reader) outboundCall() policy.SavedCall {
	c := r.call()
	if c.ID != "" {
		c.Ceiling = r.rank()
	}
	return c
}
