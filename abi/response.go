package abi

import (
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"

	"highwater.example/highwater/policy"
)

func (w *writer) allow() object { return w.outcome(&policy.Outcome{Code: policy.OK}) }

func (w *writer) verdict(v *policy.Verdict) {
	w.outcome(&policy.Outcome{Code: v.Code, Reason: []byte(v.Reason), Field: v.Field})
}

// outcome begins a response, or a result of a batch.
func (w *writer) outcome(v *policy.Outcome) object {
	o := object{w, len(w.b)}
	if v.Code == policy.OK {
		w.b = append(w.b, allowed...)
	} else {
		w.b = append(w.b, "\x83\xa5allow\xc2\xa4code"...)
		w.text(string(v.Code))
		w.b = append(w.b, "\xa6reason"...)
		w.bytes(v.Reason)
	}
	if v.Waived {
		o.encoded("\xa6waived\xc3")
	}
	if v.Field != "" || v.Full || v.Waives != nil || v.Returns != nil {
		o.someText("field", v.Field)
		o.flag("full", v.Full)
		o.someText("ticket", v.Ticket)
		o.someText("approved_by", v.ApprovedBy)
		if v.Waives != nil {
			writeList(o.key("waives"), v.Waives, func(w *writer, code policy.Code) { w.text(string(code)) })
		}
		if v.Returns != nil {
			o.key("returns").label(v.Returns)
		}
	}
	return o
}

const allowed = "\x82\xa5allow\xc3\xa4code\xa2ok"

// piece is up to 32 bytes of msgpack. Copying all 32 takes no call, and in Wasm a call is dear.
type piece struct {
	head, tail [16]byte
	size       uint8
}

// room has space for a piece at any offset that a byte can say.
type room [256 + 32]byte

func newPiece(text string) (p piece) {
	copy(p.tail[:], text[copy(p.head[:], text):])
	p.size = uint8(len(text))
	return p
}

func (p *piece) put(b *room, at uint8) uint8 {
	*(*[16]byte)(b[at:]), *(*[16]byte)(b[int(at)+16:]) = p.head, p.tail
	return at + p.size
}

func levelPieces(name string) (pieces [policy.Restricted + 1]piece) {
	for level, text := range levelFields(name) {
		pieces[level] = newPiece(text)
	}
	return pieces
}

var (
	allowedPiece, changedPiece = newPiece(allowed), newPiece("\xa7changed\xc3")
	depthPiece, sessionKey     = newPiece("\xa5depth"), newPiece("\xa7session")
	taintPieces                = levelPieces("taint")
	conversationTaintPieces    = levelPieces("conversation_taint")
)

// decision writes every answer of the guard. The fields that nearly all have go straight into spare room.
func (w *writer) decision(d *policy.Decision) {
	o := object{w, len(w.b)}
	if d.Outcome != nil {
		w.outcome(d.Outcome)
	}
	if cap(w.b)-len(w.b) < len(room{}) {
		w.b = slices.Grow(w.b, len(room{}))
	}
	b, at, fields := (*room)(w.b[len(w.b):cap(w.b)]), uint8(0), byte(0)
	if d.Outcome == nil {
		at = allowedPiece.put(b, at)
	}
	if d.Taint != 0 {
		at, fields = taintPieces[d.Taint].put(b, at), fields+1
	}
	if d.ConversationTaint != 0 {
		at, fields = conversationTaintPieces[d.ConversationTaint].put(b, at), fields+1
	}
	if d.Changed {
		at, fields = changedPiece.put(b, at), fields+1
	}
	if d.Depth != 0 {
		if at = depthPiece.put(b, at); d.Depth >= 0x80 { // a chain has at most 256 agents
			b[at], at = 0xcc, at+1
		}
		b[at], at, fields = byte(d.Depth), at+1, fields+1
	}
	if handle := d.Session; handle >= 0x80 {
		at = sessionKey.put(b, at)
		power := bits.Len8(uint8(bits.Len64(handle)-1) / 8) // 1, 2, 4 or 8 bytes
		b[at] = 0xcc + byte(power)
		binary.LittleEndian.PutUint64(b[at+1:], reversed(handle<<((64-8<<power)&63)))
		at, fields = at+1+1<<power, fields+1
	} else if handle != 0 {
		at = sessionKey.put(b, at)
		b[at], at, fields = byte(handle), at+1, fields+1
	}
	w.b = w.b[:len(w.b)+int(at)]
	w.b[o.header] += fields // an outcome has at most 10 fields, so the count still fits

	if d.Label != nil {
		o.encoded("\xa5label").label(d.Label)
	}
	if d.ConversationLabel != nil {
		o.encoded("\xb2conversation_label").label(d.ConversationLabel)
	}
	if d.Details != nil {
		o.details(d.Details)
	}
	if d.Audit != nil {
		o.encoded("\xa5audit").audit(d.Audit)
	}
}

func (o object) details(d *policy.Details) {
	o.flag("clear_history", d.ClearHistory)
	o.flag("final", d.Final)
	o.someInteger("retry_at", uint64(d.RetryAt))
	o.someInteger("expires_at", uint64(max(d.ExpiresAt, 0)))
	o.someText("remote_code", string(d.RemoteCode))
	if d.Envelope != nil {
		o.text("sign", base64.StdEncoding.EncodeToString(d.Envelope.Signed))
	}
	if d.Receipt != nil {
		o.text("sign", base64.StdEncoding.EncodeToString(encodeReceipt(d.Receipt)))
	}
	if d.Claim != nil {
		claim := o.key("claim").object()
		claim.text("id", d.Claim.ID)
		claim.integer("until", uint64(d.Claim.Until))
	}
	if d.Results != nil {
		writeList(o.key("results"), d.Results, func(w *writer, result policy.Outcome) { w.outcome(&result) })
	}
	if d.Chain != nil {
		o.chain(d.Chain)
	}
	if d.Tool != nil {
		o.key("tool").tool(*d.Tool)
		o.texts("paths", d.Paths)
	}
	if d.Recipients != nil {
		o.texts("recipients", d.Recipients)
	}
	if d.Conversations != nil {
		writeList(o.key("conversations"), d.Conversations, (*writer).conversation)
	}
	if d.Warnings != nil {
		writeList(o.key("warnings"), d.Warnings, (*writer).warning)
	}
	if d.Index != nil {
		o.integer("index", uint64(*d.Index))
	}
	if d.Checks != nil {
		writeList(o.key("checks"), d.Checks, (*writer).check)
	}
}

// chain writes the fields of a [policy.ChainRecord].
func (o object) chain(p *policy.Path) {
	w := o.encoded("\xadinvocation_id")
	w.shortText(strconv.AppendUint(append(w.b, "\xa0inv_"...), p.Session, 10))
	o.encoded("\xb1max_depth_allowed").integer(min(p.MaxDepth, maxInteger))
	o.encoded("\xadcurrent_depth").integer(uint64(len(p.Steps)))
	o.encoded("\xa5chain").listOf(len(p.Steps))
	for i := range p.Steps {
		step := &p.Steps[i]
		w.b = append(w.b, "\x85\xa8agent_id"...)
		w.text(step.AgentID)
		w.b = append(w.b, "\xaaagent_name"...)
		w.text(step.AgentName)
		w.b = append(w.b, "\xaainvoked_at"...)
		w.shortText(policy.AppendTime(append(w.b, 0xa0), step.InvokedAt))
		w.b = append(append(w.b, taintAtInvocationFields[step.Taint]...), "\xa4task"...)
		w.bytes(step.Task)
	}
}

var taintAtInvocationFields = levelFields("taint_at_invocation")

func (w *writer) check(c policy.Check) {
	o := w.object()
	o.text("check", string(c.Check))
	o.boolean("passed", c.Passed)
	o.someText("subject", c.Subject)
}

func (w *writer) conversation(c policy.Live) {
	o := w.object()
	o.text("conversation", c.Conversation)
	o.text("user", c.User)
	o.text("agent", c.Agent)
	o.integer("session", c.Session)
	o.key("label").label(c.Label)
	o.flag("remote", c.Remote)
}

func (w *writer) warning(warning policy.Warning) {
	o := w.object()
	o.integer("index", uint64(warning.Index))
	o.text("agent", warning.Agent)
	o.text("code", string(warning.Code))
	o.key("reason").bytes(warning.Reason)
}
