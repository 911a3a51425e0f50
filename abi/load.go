package abi

import (
	"bytes"
	"strconv"

	"highwater.example/highwater/policy"
)

// maxProject bounds the pieces of one load together, in bytes.
const maxProject = 128 << 20

// load gathers a project that comes in several requests, and hands it to the guard whole.
func (m *Machine) load(r *request) {
	pieces, size := m.pieces, len(r.b)
	if r.Policy != nil {
		pieces = nil
	}
	for _, piece := range pieces {
		size += len(piece)
	}
	switch {
	case r.Policy == nil && pieces == nil:
		m.out.verdict(&policy.Verdict{Code: policy.BadRequest, Field: "policy", Reason: "policy: missing; the first piece of a load has it"})
	case size > maxProject || len(pieces) >= maxPieces:
		m.out.verdict(&policy.Verdict{Code: policy.Limit,
			Reason: "the project is over the limit of " + strconv.Itoa(maxProject) + " bytes in " + strconv.Itoa(maxPieces) + " requests"})
	case r.More:
		m.pieces = append(pieces, bytes.Clone(r.b))
		d := &policy.Decision{Summary: policy.Summary{Changed: true}}
		if r.Audit {
			d.Audit = new(policy.Audit)
		}
		m.out.decision(d)
	default:
		d := m.guard.Decide(gather(pieces, r.Request))
		if m.out.decision(d); d.Outcome == nil {
			m.pieces = nil
		}
	}
}

const maxPieces = 10_000

// gather returns the last request of a load, with all that the pieces before it held.
func gather(pieces [][]byte, last policy.Request) *policy.Request {
	whole := last
	whole.Certificates, whole.Revocations = nil, nil
	add := func(part *policy.Request) {
		if part.Policy != nil {
			whole.Policy = part.Policy
		}
		whole.Certificates, whole.Revocations = append(whole.Certificates, part.Certificates...), append(whole.Revocations, part.Revocations...)
	}
	var r request
	for _, piece := range pieces {
		r.read(piece, false)
		add(&r.Request)
	}
	add(&last)
	return &whole
}

// revocations, read leniently, gives each id also without the spaces around it,
// so that a stray one does not spare the agent that was meant.
func (r *reader) revocations() []policy.Revocation {
	all := []policy.Revocation{}
	for _, one := range readList(r, (*reader).revocation) {
		all = append(all, one)
		if trimmed := string(bytes.TrimSpace([]byte(one.Agent))); r.lenient && trimmed != one.Agent {
			all = append(all, policy.Revocation{Agent: trimmed, Through: one.Through})
		}
	}
	return all
}

func (r *reader) revocation() (one policy.Revocation) {
	r.fields("agent through", func(name string) {
		switch {
		case name == "agent":
			if one.Agent = r.name(); len(bytes.TrimSpace([]byte(one.Agent))) == 0 {
				r.fail("must not be empty")
			}
		case r.lenient:
			one.Through = r.moment()
		default:
			one.Through = int64(r.integer())
		}
	})
	return one
}

func (w *writer) revocation(one policy.Revocation) {
	o := w.object()
	o.text("agent", one.Agent)
	o.integer("through", uint64(one.Through))
}
