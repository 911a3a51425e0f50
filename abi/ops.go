package abi

import (
	"encoding/base64"
	"math/bits"

	"highwater.example/highwater/policy"
)

// fieldSet is a set of a request's fields.
type fieldSet uint32

const (
	fOp fieldSet = 1 << iota
	fNow
	fExplain
	fAudit
	fSession
	fTo
	fAgent
	fUser
	fStoredUser
	fConversation
	fTask
	fTaint
	fLevel
	fWithhold
	fTool
	fChannel
	fRecipients
	fCalls
	fPolicy
	fCertificate
	fThrough
	fKey
	fID
	fDigest
	fEnvelope
	fReceipt
	fFinal
	fDurable
)

var fieldNames = [...]string{
	"op", "now", "explain", "audit", "session", "to", "agent", "user", "stored_user", "conversation",
	"task", "taint", "level", "withhold", "tool", "channel", "recipients", "calls", "policy",
	"certificate", "through", "key", "id", "digest", "envelope", "receipt", "final", "durable",
}

// first names the first field of the set.
func (f fieldSet) first() string { return fieldNames[bits.TrailingZeros32(uint32(f))] }

// opSpec says which fields an operation takes, beside op, now, explain and audit.
type opSpec struct {
	name               string
	op                 policy.Op
	required, optional fieldSet
	local              func(*request, *writer) // set if the guard is not asked
}

var opSpecs = [...]opSpec{
	{name: "tool", op: policy.OpTool, required: fSession | fTool, optional: fRecipients},
	{name: "output", op: policy.OpOutput, required: fSession | fChannel, optional: fRecipients},
	{name: "invoke", op: policy.OpInvoke, required: fSession | fAgent, optional: fTask | fTaint},
	{name: "complete", op: policy.OpComplete, required: fSession},
	{name: "observe", op: policy.OpObserve, required: fSession | fLevel, optional: fWithhold},
	{name: "message", op: policy.OpMessage, required: fSession | fTo},
	{name: "batch", op: policy.OpBatch, required: fSession | fCalls},
	{name: "status", op: policy.OpStatus, required: fSession},
	{name: "open", op: policy.OpOpen, required: fAgent | fUser | fConversation, optional: fTask | fTaint | fStoredUser},
	{name: "close", op: policy.OpClose, required: fSession},
	{name: "reset", op: policy.OpReset, required: fSession | fUser},
	{name: "chain", op: policy.OpChain, required: fSession},
	{name: "send", op: policy.OpSend, required: fSession | fAgent | fKey | fID | fDigest, optional: fTask},
	{name: "accept", op: policy.OpAccept, required: fAgent | fKey | fDigest, optional: fEnvelope | fTask | fTaint | fDurable},
	{name: "answer", op: policy.OpAnswer, required: fSession | fKey | fDigest, optional: fFinal},
	{name: "receive", op: policy.OpReceive, required: fSession | fDigest, optional: fReceipt | fFinal},
	{name: "configure", op: policy.OpConfigure, required: fPolicy},
	{name: "register", op: policy.OpRegister, required: fCertificate},
	{name: "revoke", op: policy.OpRevoke, required: fAgent, optional: fThrough},
	{name: "lookup", op: policy.OpLookup, required: fTool},
	{name: "version", local: version},
	{name: "parse", optional: fPolicy | fCertificate, local: parse},
}

func version(_ *request, w *writer) {
	o := w.verdict(&policy.Verdict{Code: policy.OK})
	o.integer("abi", Version)
	o.text("release", Release)
}

func parse(r *request, w *writer) {
	switch {
	case (r.Policy == nil) == (r.Certificate == nil):
		w.verdict(&policy.Verdict{Code: policy.BadRequest, Reason: "parse takes one of policy and certificate"})
	case r.Policy != nil:
		w.verdict(&policy.Verdict{Code: policy.OK}).key("policy").policy(r.Policy)
	default:
		if _, _, fault := r.Certificate.Lifetime(); fault != nil {
			w.verdict(fault)
			return
		}
		o := w.verdict(&policy.Verdict{Code: policy.OK})
		o.key("certificate").certificate(r.Certificate)
		o.text("sign", base64.StdEncoding.EncodeToString(r.Certificate.SignedBytes()))
	}
}
