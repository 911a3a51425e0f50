package host

import (
	"cmp"

	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Decision is one verdict of the guard. See [WithObserver].
type Decision struct {
	// Op is the operation, as docs/abi.md names it.
	Op string
	// Agent is the agent whose session asked, if one did.
	Agent string
	// Subject is the tool, channel, agent or level that was asked about, if any.
	Subject string
	// Code is [policy.OK] if allowed.
	Code   policy.Code
	Reason string
	// Taint is the session's afterwards, and ConversationTaint the highest that
	// any session of its conversation has held. They are zero if there is no session.
	Taint, ConversationTaint policy.Level
	// Checks is set with [WithExplain].
	Checks []policy.Check
}

// Denial is the error of every request that is not allowed.
// errors.Is(err, policy.WriteDown) tests its code.
type Denial struct {
	Code policy.Code
	// Reason says who and which levels were involved, and what would help.
	Reason string
	// Field is the path of the field at fault in a bad request, if one is.
	Field string
	// Taint and ConversationTaint are as in [Decision], but RESTRICTED where
	// they are not known, so that storing them never lowers a taint.
	Taint, ConversationTaint policy.Level
	// Checks is set with [WithExplain].
	Checks []policy.Check
	// Receipt, if set, is what to send a remote caller in place of a result.
	Receipt string
	// RemoteCode is the other host's code, when Code is [policy.RemoteDenied].
	RemoteCode policy.Code
}

func (d *Denial) Error() string { return "highwater: " + string(d.Code) + ": " + d.Reason }

// Unwrap returns the code.
func (d *Denial) Unwrap() error { return d.Code }

func newDenial(r *wire.Response) *Denial {
	return &Denial{
		Code: r.Code, Reason: r.Reason, Field: r.Field, Checks: r.Checks, RemoteCode: r.RemoteCode,
		Taint: cmp.Or(r.Taint, policy.Restricted), ConversationTaint: cmp.Or(r.ConversationTaint, policy.Restricted),
	}
}

func hostDenial(code policy.Code, reason string) *Denial {
	response := wire.Denial(code, reason)
	return newDenial(&response)
}

// verdict returns nil if the response allows.
func verdict(r *wire.Response) error {
	if r.Allow {
		return nil
	}
	return newDenial(r)
}

func newDecision(agent string, r *wire.Request, response *wire.Response) Decision {
	subject := cmp.Or(r.Tool, r.Channel, r.Agent)
	if c, ok := r.Certificate.(*policy.Certificate); ok {
		subject = c.AgentID
	} else if r.Level != 0 {
		subject = r.Level.String()
	}
	return Decision{
		Op: r.Op, Agent: agent, Subject: subject, Code: response.Code, Reason: response.Reason,
		Taint: response.Taint, ConversationTaint: response.ConversationTaint, Checks: response.Checks,
	}
}
