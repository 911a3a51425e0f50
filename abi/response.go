package abi

import (
	"encoding/base64"

	"highwater.example/highwater/policy"
)

func (w *writer) verdict(v *policy.Verdict) object {
	o := w.object()
	o.boolean("allow", v.Code == policy.OK)
	o.text("code", string(v.Code))
	o.someText("reason", v.Reason)
	o.someText("field", v.Field)
	return o
}

func (w *writer) decision(d *policy.Decision) {
	verdict := &policy.Verdict{Code: policy.OK}
	if !d.Allow {
		verdict = &d.Details.Denial
	}
	o := w.verdict(verdict)
	o.level("taint", d.Taint)
	o.level("conversation_taint", d.ConversationTaint)
	o.flag("changed", d.Changed)
	o.someInteger("depth", uint64(d.Depth))
	o.someInteger("session", d.Session)
	if d.Details != nil {
		o.details(d.Details)
	}
}

func (o object) details(d *policy.Details) {
	if d.ClearHistory || d.Final || d.RetryAt != 0 || d.RemoteCode != "" {
		o.flag("clear_history", d.ClearHistory)
		o.flag("final", d.Final)
		o.someInteger("retry_at", uint64(d.RetryAt))
		o.someText("remote_code", string(d.RemoteCode))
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
		o.encoded("\xa5audit").audit(d.Audit)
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

// audit is written for every logged decision, so its common parts are ready-made.
func (w *writer) audit(a *policy.Audit) {
	o := w.object()
	if a.Conversation != "" {
		o.encoded("\xacconversation").text(a.Conversation)
	}
	if a.User != "" {
		o.encoded("\xa4user").text(a.User)
	}
	if a.Agent != "" {
		o.encoded("\xa5agent").text(a.Agent)
	}
	if a.Target != "" {
		o.encoded("\xa6target").text(a.Target)
	}
	if a.TaintBefore != 0 {
		o.encoded(taintBeforeFields[a.TaintBefore])
	}
	if a.TaintAfter != 0 {
		o.encoded(taintAfterFields[a.TaintAfter])
	}
	if a.Envelope != "" {
		o.text("envelope", a.Envelope)
	}
	if a.Chain != nil {
		o.key("chain").object().chain(a.Chain)
	}
}

var taintBeforeFields, taintAfterFields = levelFields("taint_before"), levelFields("taint_after")

func levelFields(name string) (fields [policy.Restricted + 1]string) {
	for l := policy.Public; l <= policy.Restricted; l++ {
		var w writer
		w.text(name)
		w.level(l)
		fields[l] = string(w.b)
	}
	return fields
}
