package abi

import (
	"bytes"
	"slices"

	"highwater.example/highwater/policy"
)

// A snapshot is a line with its version, then a stream of msgpack values: those
// of Store.Begin, then pieces that each start with their kind, then endPiece.
// Version 2 adds values at the end of each piece, and after endPiece the list of
// an unfinished load's requests. Users store snapshots, so a change of this form
// needs a new version, and the reader of every old one stays.
const snapshotPrefix = "highwater-state-v"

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
	m.out.b = slices.Grow(m.out.b, m.guard.Size()) // growing by steps would take several times the memory
	m.out.b = append(m.out.b, firstLine(snapshotPrefix, true)...)
	m.guard.Save(stateWriter{&m.out})
	m.out.integer(endPiece)
	writeList(&m.out, m.pieces, (*writer).bytes)
	return m.frame()
}

// Save hands the whole state to a store, for tools that read snapshots.
func (m *Machine) Save(to policy.Store) { m.guard.Save(to) }

// Restore replaces the state with a snapshot's, and returns a response.
func (m *Machine) Restore(snapshot []byte) []byte {
	whole := bytes.HasPrefix(snapshot, firstLine(snapshotPrefix, true))
	body, known := bytes.CutPrefix(snapshot, firstLine(snapshotPrefix, whole))
	if !known {
		return m.answer(policy.BadRequest, "this is not a snapshot, or a later release wrote it")
	}
	r := stateReader{&reader{b: body}, whole}
	guard := policy.Restore(encodeEnvelope, r.state)
	pieces := r.pieces()
	if r.end(); guard == nil || r.fault != nil {
		return m.answer(policy.BadRequest, "the snapshot is damaged")
	}
	m.guard, m.pieces = guard, pieces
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
	w.boolean(a.FromFile)
}

func (w stateWriter) Envelope(e policy.SavedEnvelope) {
	w.integers(envelopePiece, uint64(e.IssuedAt))
	w.text(e.Identity)
}

func (w stateWriter) Tree(t policy.SavedTree) {
	w.integer(treePiece)
	w.held(&t.Label)
	w.integers(uint64(t.Ceiling), t.Invocations, min(t.MaxDepth, maxInteger))
	w.text(t.Conversation)
	w.text(t.User)
	w.exchange(t.Inbound)

	w.integers(t.MaxInvocations, uint64(t.Unlabelled))
	w.boolean(t.Older)
	w.boolean(t.Isolated)
	w.list(t.Scope)
	w.listOf(len(t.Vouched))
	for _, v := range t.Vouched {
		w.text(v.Recipient)
		w.integer(uint64(v.Level))
		w.list(v.Compartments)
	}
}

func (w stateWriter) Session(s policy.SavedSession) {
	w.integers(sessionPiece, s.Handle, s.Epoch, uint64(s.Depth))
	w.held(&s.Label)
	w.integers(uint64(s.Initial), uint64(s.InvokedAt))
	w.text(s.Agent)
	w.bytes(s.Task)
	if w.exchange(s.Outbound); s.Outbound.ID != "" {
		w.integer(uint64(s.Outbound.Ceiling))
	}

	w.list(s.Tools)
	w.list(s.Choices)
}

// held writes a label that is only a level as its number.
func (w stateWriter) held(label *policy.Label) {
	if label.OnlyLevel() {
		w.integer(uint64(label.Level))
	} else {
		w.label(label)
	}
}

// list keeps nil apart from empty.
func (w stateWriter) list(names []string) {
	if names == nil {
		w.null()
	} else {
		w.texts(names)
	}
}

func (w stateWriter) exchange(c policy.SavedCall) {
	if c.ID == "" {
		w.null()
		return
	}
	w.text(c.ID)
	w.text(c.Digest)
	w.integers(c.Part, c.Reported)
	w.boolean(c.Whole)
}
