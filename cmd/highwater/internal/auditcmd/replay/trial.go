package replay

import (
	"cmp"
	"errors"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/policy"
)

// trial asks a log's requests under another policy. Once one open or invoke
// comes out otherwise, the module's handles are no longer the log's.
type trial struct {
	*module
	policy *policy.Policy
	// twins holds each live session's counterpart. One that is absent came
	// with the snapshot, and has the handle that it had.
	twins map[*trail.Session]twin
	// stored holds the taint that a host would have stored with a history, where that differs.
	stored trail.Recent[string, storedTaint]
}

type twin struct {
	handle uint64 // 0 if the new policy would not have let it live
	// reissued marks a call to another host whose envelope came out otherwise,
	// so that the logged receipts do not fit it.
	reissued bool
}

type storedTaint struct{ logged, tried policy.Level }

func newTrial(m *module, p *policy.Policy) *trial {
	t := &trial{module: m, policy: p}
	t.stored.Limit = trail.Remembered
	return t
}

func (t *trial) start(e *trail.Event, restored bool) error {
	if t.twins = map[*trail.Session]twin{}; !restored {
		return nil // the log goes on with a configure
	}
	a, err := t.ask(fields{"op": "configure", "now": e.Record.Time.UnixMilli(), "policy": t.policy})
	if err == nil && !a.Allow {
		err = errors.New(a.Reason)
	}
	return err
}

func (t *trial) handle(s *trail.Session) uint64 {
	if s == nil {
		return 0
	}
	if known, ok := t.twins[s]; ok {
		return known.handle
	}
	return s.Handle
}

// decide returns the answer under the new policy, or nil if the request would not have been made.
func (t *trial) decide(e *trail.Event) (*answer, error) {
	if e.Response.Code == policy.UnknownSession {
		return &answer{Response: e.Response}, nil // its handle may be live here, as another session's
	}
	a, err := t.translate(e)
	if err != nil {
		return nil, err
	}
	if a != nil && a.Code == policy.UnknownSession {
		a = nil
	}
	err = t.pair(e, cmp.Or(a, new(answer)))
	for _, s := range e.Ended {
		delete(t.twins, s)
	}
	return a, err
}

func (t *trial) translate(e *trail.Event) (*answer, error) {
	replaced := fields{}
	switch e.Request.Op {
	case "configure":
		replaced["policy"] = t.policy
	case "open":
		if s := t.stored.Get(e.Conversation); s.logged == max(e.Request.Taint, policy.Public) {
			replaced["taint"] = s.tried
		}
	case "message":
		replaced["to"] = t.handle(e.Other)
	case "receive":
		if code := e.Response.Code; t.twins[e.Session].reissued && e.Request.Receipt != "" && code != policy.ReceiptInvalid {
			return t.countReceipt(e)
		}
	}
	if e.Request.Session != 0 {
		replaced["session"] = t.handle(e.Session) // the module knows no session 0
	}
	return t.resend(e.Record, replaced)
}

// countReceipt gives the caller the taint of a receipt that was valid for the logged envelope.
func (t *trial) countReceipt(e *trail.Event) (*answer, error) {
	level := max(policy.Public, trail.ReadToken(e.Request.Receipt).Taint)
	a, err := t.ask(fields{"op": "observe", "now": e.Record.Time.UnixMilli(), "session": t.handle(e.Other), "level": level})
	if err == nil && a.Allow && e.Response.Code == policy.RemoteDenied {
		a.Allow, a.Code, a.Reason = false, e.Response.Code, e.Response.Reason
	}
	return a, err
}

// pair keeps the module's sessions in step with the log's.
func (t *trial) pair(e *trail.Event, a *answer) error {
	logged := &e.Response
	if logged.ConversationTaint != 0 && a.ConversationTaint != 0 {
		if s := (storedTaint{logged.ConversationTaint, a.ConversationTaint}); s.logged != s.tried {
			t.stored.Put(e.Conversation, s)
		} else {
			t.stored.Delete(e.Conversation)
		}
	}
	if e.Request.Op == "reset" && logged.Allow {
		t.stored.Delete(e.Conversation) // the user can reset a conversation that no longer opens
	}
	made := twin{reissued: a.Sign != logged.Sign}
	if a.Allow || e.Request.Op == "open" {
		made.handle = a.Session
	}
	switch e.Request.Op {
	case "open", "accept":
		if logged.Session == 0 {
			return t.end(e, "close", made.handle)
		}
		t.twins[e.Session] = made
	case "invoke", "send", "reset":
		if !logged.Allow {
			return t.end(e, "complete", made.handle)
		}
		t.twins[e.Other] = made
	case "answer":
		if e.Ended != nil {
			return t.end(e, "close", t.handle(e.Session))
		}
	case "receive":
		if e.Ended != nil {
			return t.end(e, "complete", t.handle(e.Session))
		}
	}
	return nil
}

// end ends a session, if it is live, of which the log will say no more.
func (t *trial) end(e *trail.Event, op string, handle uint64) error {
	if handle == 0 {
		return nil
	}
	_, err := t.ask(fields{"op": op, "now": e.Record.Time.UnixMilli(), "session": handle})
	return err
}
