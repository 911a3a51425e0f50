package abi

import (
	"encoding/base64"
	"slices"

	"highwater.example/highwater/policy"
)

// These operations need no rule of the guard's.

func (m *Machine) version(*request) {
	o := m.out.allow()
	o.integer("abi", Version)
	o.text("release", Release)
	o.integer("sessions", uint64(m.guard.Sessions()))
	described := o.key("operations").object()
	for i := range allOperations {
		op := &allOperations[i]
		row := described.key(op.name).object()
		row.texts("required", namesOf(op.required))
		row.texts("optional", namesOf(slices.Concat(op.oneOf, op.optional)))
		row.someTexts("one_of", namesOf(op.oneOf))
		row.boolean("logged", op.host&logged != 0)
		row.boolean("owed", op.host&owed != 0)
	}
	kinds := o.key("fields").object()
	for _, f := range allFields {
		kinds.text(f.name, f.kind)
	}
}

func (m *Machine) mentions(r *request) {
	addresses, hosts := policy.Mentions(r.Text)
	o := m.out.allow()
	o.texts("addresses", addresses)
	o.texts("hosts", hosts)
}

func (m *Machine) parse(r *request) {
	w := &m.out
	switch {
	case r.Policy != nil:
		w.allow().key("policy").policy(r.Policy)
	case r.Certificate == nil:
		writeList(w.allow().key("revocations"), r.Revocations, (*writer).revocation)
	default:
		if _, _, fault := r.Certificate.Lifetime(); fault != nil {
			w.verdict(fault)
			return
		}
		o := w.allow()
		o.key("certificate").certificate(r.Certificate)
		o.text("sign", base64.StdEncoding.EncodeToString(r.Certificate.SignedBytes()))
	}
}
