package abi

import (
	"encoding/base64"
	"strconv"

	"highwater.example/highwater/policy"
)

func (w *writer) verdict(v *policy.Verdict) object {
	o := w.object()
	o.encoded("\xa5allow").boolean(v.Code == policy.OK)
	o.encoded("\xa4code").text(string(v.Code))
	if v.Reason != "" {
		o.encoded("\xa6reason").text(v.Reason)
	}
	o.someText("field", v.Field)
	return o
}

func (w *writer) decision(d *policy.Decision) {
	verdict := &policy.Verdict{Code: policy.OK}
	if !d.Allow {
		verdict = &d.Details.Denial
	}
	o := w.verdict(verdict)
	if d.Taint != 0 {
		o.encoded(taintFields[d.Taint])
	}
	if d.ConversationTaint != 0 {
		o.encoded(conversationTaintFields[d.ConversationTaint])
	}
	if d.Changed {
		o.encoded("\xa7changed\xc3")
	}
	if d.Depth != 0 {
		o.encoded("\xa5depth").integer(uint64(d.Depth))
	}
	if d.Session != 0 {
		o.encoded("\xa7session").integer(d.Session)
	}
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

// chain writes the fields of a [policy.ChainRecord].
func (o object) chain(p *policy.Path) {
	w := o.encoded("\xadinvocation_id")
	w.shortText(strconv.AppendUint(append(w.b, "\xa0inv_"...), p.Session, 10))
	o.encoded("\xb1max_depth_allowed").integer(p.MaxDepth)
	o.encoded("\xadcurrent_depth").integer(uint64(len(p.Steps)))
	o.encoded("\xa5chain").listOf(len(p.Steps))
	for i := range p.Steps {
		step, entry := &p.Steps[i], w.object()
		entry.encoded("\xa8agent_id").text(step.AgentID)
		entry.encoded("\xaaagent_name").text(step.AgentName)
		entry.encoded("\xaainvoked_at")
		w.shortText(policy.AppendTime(append(w.b, 0xa0), step.InvokedAt))
		entry.encoded(taintAtInvocationFields[step.Taint])
		entry.encoded("\xa4task").bytes(step.Task)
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
		o.encoded("\xa5chain").object().chain(a.Chain)
	}
}

var (
	taintFields             = levelFields("taint")
	conversationTaintFields = levelFields("conversation_taint")
	taintBeforeFields       = levelFields("taint_before")
	taintAfterFields        = levelFields("taint_after")
	taintAtInvocationFields = levelFields("taint_at_invocation")
)

func levelFields(name string) (fields [policy.Restricted + 1]string) {
	for l := policy.Public; l <= policy.Restricted; l++ {
		var w writer
		w.text(name)
		w.level(l)
		fields[l] = string(w.b)
	}
	return fields
}
