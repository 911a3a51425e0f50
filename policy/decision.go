package policy

// Verdict is the outcome of a request. Only the code [OK] allows.
type Verdict struct {
	Code   Code
	Reason string
	Field  string // the path of the field at fault, if one is
}

// denial is a verdict that does not allow. A nil *denial does.
type denial Verdict

// Check is one check made for a request, named by the code that a failure gives.
type Check struct {
	Check   Code   `json:"check"`
	Passed  bool   `json:"passed"`
	Subject string `json:"subject,omitempty"` // the agent that it was about
}

// Decision is a [Guard]'s answer: the fields of a response in docs/abi.md.
// Those that do not apply are zero.
type Decision struct {
	Allow, Changed           bool
	Taint, ConversationTaint Level
	Session                  uint64
	Depth                    int
	// Details is nil for most allows, which keeps them cheap.
	Details *Details
}

// Details holds the rarer fields of a [Decision].
type Details struct {
	Denial              Verdict
	ClearHistory, Final bool
	RetryAt             int64
	RemoteCode          Code
	Results             []Verdict
	Checks              []Check
	Chain               *Path
	Tool                *Tool
	Audit               *Audit
	Envelope            *Envelope // for the host to sign
	Receipt             *Receipt  // for the host to sign
}

// details returns those of the decision at hand, blank the first time.
//
//go:noinline
func (g *Guard) details() *Details {
	if g.decision.Details == nil {
		g.spareDetails = Details{}
		g.decision.Details = &g.spareDetails
	}
	return g.decision.Details
}
