package abi

import (
	"encoding/base64"

	"highwater.example/highwater/policy"
)

// The fields that nearly every response has, ready in msgpack.
var taintFields, conversationTaintFields = levelFields("taint"), levelFields("conversation_taint")

func levelFields(name string) (fields [policy.Restricted + 1]string) {
	for l := policy.Public; l <= policy.Restricted; l++ {
		var w writer
		w.text(name)
		w.level(l)
		fields[l] = string(w.b)
	}
	return fields
}

func (w *writer) verdict(v *policy.Verdict) object {
	if v.Code == policy.OK {
		start := len(w.b)
		w.b = append(w.b, "\x82\xa5allow\xc3\xa4code\xa2ok"...)
		return object{w, start}
	}
	o := w.object()
	o.boolean("allow", false)
	o.text("code", string(v.Code))
	o.text("reason", v.Reason)
	o.someText("field", v.Field)
	return o
}

func (w *writer) decision(d *policy.Decision) {
	o := w.verdict(&d.Verdict)
	if d.Session != 0 {
		o.put("\xa7session")
		w.integer(d.Session)
		o.put(taintFields[d.Taint])
	}
	if d.ConversationTaint != 0 {
		o.put(conversationTaintFields[d.ConversationTaint])
	}
	if d.Depth != 0 {
		o.put("\xa5depth")
		w.integer(uint64(d.Depth))
	}
	if d.Changed {
		o.put("\xa7changed\xc3")
	}
	if d.ClearHistory {
		o.boolean("clear_history", true)
	}
	if d.Final {
		o.boolean("final", true)
	}
	if d.RetryAt != 0 {
		o.integer("retry_at", uint64(d.RetryAt))
	}
	if d.RemoteCode != "" {
		o.text("remote_code", string(d.RemoteCode))
	}
	if d.Envelope != nil {
		o.text("sign", base64.StdEncoding.EncodeToString(d.Envelope.Signed))
	}
	if d.Receipt != nil {
		o.text("sign", base64.StdEncoding.EncodeToString(encodeReceipt(d.Receipt)))
	}
	if d.Results != nil {
		o.key("results").results(d.Results)
	}
	if d.Chain != nil {
		o.chain(d.Chain)
	}
	if d.Tool != nil {
		o.key("tool").tool(*d.Tool)
	}
	if d.Checks != nil {
		o.key("checks").checks(d.Checks)
	}
	if d.Audit != nil {
		o.key("audit").audit(d.Audit)
	}
}

func (w *writer) results(results []policy.Verdict) {
	w.listOf(len(results))
	for i := range results {
		w.verdict(&results[i])
	}
}

func (o object) chain(record *policy.ChainRecord) {
	o.text("invocation_id", record.InvocationID)
	o.integer("max_depth_allowed", record.MaxDepthAllowed)
	o.integer("current_depth", uint64(record.CurrentDepth))
	o.key("chain").listOf(len(record.Chain))
	for _, e := range record.Chain {
		entry := o.w.object()
		entry.text("agent_id", e.AgentID)
		entry.text("agent_name", e.AgentName)
		entry.text("invoked_at", e.InvokedAt)
		entry.level("taint_at_invocation", e.TaintAtInvocation)
		entry.text("task", e.Task)
	}
}

func (w *writer) checks(checks []policy.Check) {
	w.listOf(len(checks))
	for _, c := range checks {
		o := w.object()
		o.text("check", string(c.Check))
		o.boolean("passed", c.Passed)
		o.someText("subject", c.Subject)
	}
}

func (w *writer) audit(a *policy.Audit) {
	o := w.object()
	o.someText("conversation", a.Conversation)
	o.someText("user", a.User)
	o.someText("agent", a.Agent)
	o.someText("target", a.Target)
	o.level("taint_before", a.TaintBefore)
	o.level("taint_after", a.TaintAfter)
	o.someText("envelope", a.Envelope)
	if a.Chain != nil {
		o.key("chain").object().chain(a.Chain)
	}
}
