// Package replay sends the requests of an audit log through the module again:
// to confirm what the log says, or to try another policy on them.
package replay

import (
	"fmt"
	"reflect"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/internal/auditlog"
	"highwater.example/highwater/policy"
)

// Difference is a logged decision that comes out otherwise.
type Difference struct {
	trail.Row
	// Field names the first field that differs.
	Field string `json:"field"`
	// Logged and Replayed are its two values.
	Logged   any `json:"logged"`
	Replayed any `json:"replayed"`
	// NewReason is the reason of the replayed decision, if that is a denial.
	NewReason string `json:"replayed_reason,omitempty"`
}

// Summary counts the decisions of a replay.
type Summary struct {
	Replayed    int `json:"replayed"`
	Differences int `json:"differences"`
	// Skipped counts denials that the log marks as impossible to send again.
	Skipped int `json:"skipped"`
	// Unreached counts the requests of sessions that the new policy would not have let live.
	Unreached int `json:"unreached"`
	// OtherModule is set if another build of the module wrote some of the log.
	OtherModule bool `json:"other_module"`
}

type replayer struct {
	Summary
	*module
	report func(*Difference) error
	trial  *trial // nil unless there is a new policy
}

// Run replays a log and reports each difference. With a policy, that takes the
// place of each one in the log, and only a verdict or a tool's level can differ.
func Run(l *trail.Log, p *policy.Policy, progress trail.Progress, report func(*Difference) error) (*Summary, error) {
	m, err := newModule()
	if err != nil {
		return nil, err
	}
	defer m.close()
	r := &replayer{module: m, report: report}
	if p != nil {
		r.trial = newTrial(m, p)
	}
	o := trail.Options{Progress: progress, Remember: trail.None}
	return &r.Summary, trail.Walk([]*trail.Log{l}, o, func(e *trail.Event) error {
		if err := r.visit(e); err != nil {
			return fmt.Errorf("replaying record %d: %w", e.Record.Seq, err)
		}
		return nil
	})
}

func (r *replayer) visit(e *trail.Event) error {
	r.OtherModule = r.OtherModule || e.Record.Module != r.SHA256
	switch {
	case e.Record.Type == auditlog.Start:
		return r.start(e)
	case !e.IsDecision():
		return nil
	case !e.Record.Replayable() && e.Response.Allow:
		return r.differs(e.Rows()[0], "replay", false, true, "")
	case !e.Record.Replayable():
		r.Skipped++
		return nil
	case r.trial != nil:
		return r.try(e)
	}
	a, err := r.resend(e.Record, nil)
	if err != nil {
		return err
	}
	return r.confirm(e, a)
}

// start takes only the first snapshot. After that it keeps the state that the
// records have made, so a snapshot that lost taint shows in the verdicts that follow.
func (r *replayer) start(e *trail.Event) error {
	if r.instance != nil && e.Record.Snapshot != nil {
		return nil
	}
	snapshot, err := auditlog.ReadSnapshot(e.Log.Dir, e.Record)
	if err == nil {
		err = r.restart(snapshot)
	}
	if err == nil && r.trial != nil {
		err = r.trial.start(e, snapshot != nil)
	}
	return err
}

// confirm checks all that the other commands take from a record, but the wording of its reason.
func (r *replayer) confirm(e *trail.Event, a *answer) error {
	if changed, err := r.compareVerdicts(e, a); changed || err != nil {
		return err
	}
	logged, record := &e.Response, e.Record
	for _, f := range [...]struct {
		name             string
		logged, replayed any
	}{
		{"code", logged.Code, a.Code},
		{"allow", logged.Allow, a.Allow},
		{"taint", logged.Taint, a.Taint},
		{"conversation_taint", logged.ConversationTaint, a.ConversationTaint},
		{"session", logged.Session, a.Session},
		{"final", logged.Final, a.Final},
		{"taint_before", record.TaintBefore, a.Audit.TaintBefore},
		{"taint_after", record.TaintAfter, a.Audit.TaintAfter},
		{"conversation", record.Conversation, a.Audit.Conversation},
		{"user", record.User, a.Audit.User},
		{"agent", record.Agent, a.Audit.Agent},
		{"target", record.Target, a.Audit.Target},
		{"envelope", record.Envelope, a.Audit.Envelope},
		{"chain", record.Chain, a.Audit.Chain},
	} {
		if !reflect.DeepEqual(f.logged, f.replayed) {
			return r.differs(e.Rows()[0], f.name, f.logged, f.replayed, a.Reason)
		}
	}
	return nil
}

// compareVerdicts reports each row of e whose verdict the answer changes.
func (r *replayer) compareVerdicts(e *trail.Event, a *answer) (changed bool, err error) {
	if r.Replayed++; e.Request.Calls == nil && a.Code == e.Response.Code {
		return false, nil
	}
	rows := e.Rows()
	for i, row := range rows {
		code, reason := a.Code, a.Reason
		if len(a.Results) == len(rows) {
			code, reason = a.Results[i].Code, a.Results[i].Reason
		}
		switch {
		case code != row.Code:
			changed, err = true, r.differs(row, "code", row.Code, code, reason)
		case row.Allow != (code == policy.OK):
			changed, err = true, r.differs(row, "allow", row.Allow, !row.Allow, reason)
		}
		if err != nil {
			break
		}
	}
	return changed, err
}

func (r *replayer) try(e *trail.Event) error {
	a, err := r.trial.decide(e)
	if err != nil {
		return err
	}
	if a == nil {
		r.Unreached++
		return nil
	}
	if changed, err := r.compareVerdicts(e, a); changed || err != nil {
		return err
	}
	// A taint is listed where it first differs, and not at each decision after that.
	if op := e.Request.Op; (op == "tool" || op == "batch" || op == "receive") &&
		a.Audit.TaintBefore == e.Record.TaintBefore && a.Taint != e.Response.Taint {
		return r.differs(e.Rows()[0], "taint", e.Response.Taint, a.Taint, "")
	}
	return nil
}

func (r *replayer) differs(row trail.Row, field string, logged, replayed any, reason string) error {
	r.Differences++
	for _, value := range []*any{&logged, &replayed} {
		if *value == policy.Level(0) {
			*value = nil
		}
	}
	return r.report(&Difference{row, field, logged, replayed, reason})
}
