package trail

import (
	"cmp"
	"strings"
	"time"

	"highwater.example/highwater/policy"
)

// Row is a decision, or one call of a batch, as docs/audit.md lists its fields.
type Row struct {
	Host         string       `json:"host"`
	Seq          uint64       `json:"seq"`
	Time         time.Time    `json:"time"`
	Conversation string       `json:"conversation,omitempty"`
	User         string       `json:"user,omitempty"`
	Chain        []string     `json:"chain,omitempty"`
	Agent        string       `json:"agent,omitempty"`
	Task         string       `json:"task,omitempty"`
	Op           string       `json:"op"`
	Subject      string       `json:"subject,omitempty"`
	Recipients   []string     `json:"recipients,omitempty"`
	TaintBefore  policy.Level `json:"taint_before,omitempty"`
	TaintAfter   policy.Level `json:"taint_after,omitempty"`
	Allow        bool         `json:"allow"`
	Code         policy.Code  `json:"code"`
	Reason       string       `json:"reason,omitempty"`
	Envelope     string       `json:"envelope,omitempty"`
	ObserveOnly  bool         `json:"observe_only,omitempty"`
}

// Rows returns a row for a decision, or for each call of a batch.
func (e *Event) Rows() []Row {
	if !e.IsDecision() {
		return nil
	}
	record, r, answer := e.Record, &e.Request, &e.Response
	row := Row{
		Host: e.Log.Name, Seq: record.Seq, Time: record.Time, Conversation: e.Conversation, User: e.User,
		Agent: record.Agent, Task: r.Task, Op: r.Op, Subject: cmp.Or(r.Tool, r.Channel, record.Target), Recipients: r.Recipients,
		TaintBefore: record.TaintBefore, TaintAfter: record.TaintAfter,
		Allow: answer.Allow, Code: answer.Code, Reason: answer.Reason, Envelope: record.Envelope, ObserveOnly: e.ObserveOnly,
	}
	if r.Level != 0 {
		row.Subject = r.Level.String()
	}
	if s := e.Session; s != nil {
		row.Chain, row.Agent, row.Task = s.Chain(), cmp.Or(row.Agent, s.Agent), cmp.Or(row.Task, s.Task)
		row.Envelope = cmp.Or(row.Envelope, s.tree.envelope)
	}
	if len(r.Calls) == 0 {
		return []Row{row}
	}
	rows := make([]Row, len(r.Calls))
	for i, call := range r.Calls {
		rows[i] = row
		rows[i].Subject, rows[i].Recipients = call.Tool, call.Recipients
		if len(answer.Results) == len(rows) {
			rows[i].Allow, rows[i].Code, rows[i].Reason = answer.Results[i].Allow, answer.Results[i].Code, answer.Results[i].Reason
		}
	}
	return rows
}

// Level is the higher of the row's taints, or zero if it has none.
func (r *Row) Level() policy.Level { return max(r.TaintBefore, r.TaintAfter) }

// Taint shows the row's taint, and the one before if it differs.
func (r *Row) Taint() string {
	switch {
	case r.Level() == 0:
		return ""
	case r.TaintBefore == 0 || r.TaintAfter == 0 || r.TaintBefore == r.TaintAfter:
		return r.Level().String()
	}
	return r.TaintBefore.String() + " -> " + r.TaintAfter.String()
}

// Who shows the agent after those that called it.
func (r *Row) Who() string { return cmp.Or(strings.Join(r.Chain, " > "), r.Agent) }

// Action shows what was asked, such as "tool email to cfo@acme.example".
func (r *Row) Action() string {
	action := r.Op
	switch {
	case r.Subject == "":
	case r.Op == "complete", r.Op == "message", r.Op == "answer", r.Op == "receive":
		action += " to " + r.Subject
	case r.Op == "accept":
		action += " from " + r.Subject
	default:
		action += " " + r.Subject
	}
	if len(r.Recipients) > 0 {
		action += " to " + strings.Join(r.Recipients, ", ")
	}
	return action
}

// Clip shortens text to at most n characters, the last of them an ellipsis.
func Clip(text string, n int) string {
	count, cut := 0, 0
	for i := range text {
		if count++; count == n {
			cut = i
		} else if count > n {
			return text[:cut] + "…"
		}
	}
	return text
}
