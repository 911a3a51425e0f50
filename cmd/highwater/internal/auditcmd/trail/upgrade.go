package trail

import (
	"cmp"
	"slices"

	"highwater.example/highwater/policy"
)

// upgrade gives a record of format version 1 the flows and the waived verdicts of version 2.
func (t *tracker) upgrade(e *Event) {
	if t.observeOnly {
		t.upgradeWaived(e)
	}
	before, after := e.Record.TaintBefore, e.Record.TaintAfter
	if after <= before || e.Session == nil && e.Request.Session != 0 {
		return
	}
	f := Flow{Source: "host", To: e.Response.Session, Label: policy.Label{Level: after}}
	switch e.Request.Op {
	case "tool":
		f.Source, f.Tool = "tool", e.Request.Tool
	case "batch":
		f.Source = "tool"
		for i, result := range slices.Backward(e.Response.Results[:min(len(e.Response.Results), len(e.Request.Calls))]) {
			if name := e.Request.Calls[i].Tool; result.Allow && t.rules.Tools[name].Returns == after {
				f.Tool, f.Call = name, i
			}
		}
	case "message":
		f.Source, f.From = "", e.Request.Session
	case "complete":
		if e.Session != nil {
			holder := slices.MaxFunc(e.Session.subtree(), func(a, b *Session) int { return cmp.Compare(a.Label.Level, b.Label.Level) })
			f.Source, f.From = "", holder.Handle
		}
	case "receive":
		f.Source = "receipt"
	}
	e.Flows = []Flow{f}
}

// upgradeWaived marks the denials that a host let through, and the observe that it sent after each tool.
func (t *tracker) upgradeWaived(e *Event) {
	r, s := &e.Request, e.Session
	switch {
	case r.Op == "open":
		e.Response.Waived = !e.Response.Allow && t.host != "go" && e.Response.Session != 0
		return
	case s == nil || s.tree.envelope != "":
		return
	case r.Op == "observe" && len(s.echoes) > 0 && s.echoes[0] == r.Level:
		e.Echo, s.echoes = true, s.echoes[1:]
	case !slices.Contains([]string{"tool", "batch", "output", "observe", "message", "invoke", "complete"}, r.Op):
		return
	}
	waive := func(v *Verdict, tool string) {
		v.Waived = !v.Allow && v.Code != policy.NoCaller && v.Code != policy.UnknownSession
		if returns := t.rules.Tools[tool].Returns; v.Waived && tool != "" && (returns != 0 || t.host == "go") {
			s.echoes = append(s.echoes, cmp.Or(returns, policy.Restricted))
		}
	}
	if !e.Echo {
		s.echoes = nil
	}
	waive(&e.Response.Verdict, r.Tool)
	for i := range min(len(e.Response.Results), len(r.Calls)) {
		waive(&e.Response.Results[i], r.Calls[i].Tool)
	}
}
