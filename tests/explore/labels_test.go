package explore

import . "highwater.example/highwater/policy"

// The world of labels has one chain of up to three agents, two levels, two
// compartments, the untrusted mark, a vouch, approvals, and narrowed and isolated calls.
var labelsWorld = world{&Policy{
	Tools: map[string]Tool{
		"get":   {Accepts: Confidential, Returns: Confidential, Compartments: []string{"{id}"}},
		"inbox": {Accepts: Confidential, Returns: Public, ReturnsUntrusted: true},
		"web":   {Accepts: Public, Returns: Public, ReturnsUntrusted: true},
		"pay": {Accepts: Confidential, Returns: Public, NeedsTrust: true,
			Cases: []Case{{When: map[string]Test{"amount": {AtMost: "20"}}, NeedsTrust: new(false)}}},
		"mail": {Accepts: Confidential, Returns: Public, RequiresRecipients: true, RecipientArgs: []string{"to"}},
	},
	Channels:   map[string]Channel{"chat": {Level: Confidential}, "board": {Level: Confidential}},
	Recipients: map[string]Level{"*@staff.example": Confidential},
	Compartments: map[string]Clearance{
		"*": {Tools: []string{"inbox", "pay", "mail"}, Channels: []string{"chat"}},
		"x": {Recipients: []string{approver}},
	},
	Vouching:  &Vouching{UpTo: Confidential},
	Approvers: Approvers{approver: Confidential},
}, labelsMoves}

// approver may approve for a session that holds no compartment but x.
const approver = "lee@staff.example"

func call(tool, arguments string, to place) move {
	to.returns = to.returns.with(public)
	return ask(Request{Op: OpTool, Call: Call{Tool: []byte(tool), Arguments: []byte(arguments)}}, to)
}

func approved(m move, approver string, stale bool) move {
	m.approver, m.stale = approver, stale
	return m
}

var (
	hostile = data{level: Public, untrusted: true}
	getX    = call("get", `{"id": "x"}`, place{accepts: Confidential, cleared: x, returns: data{level: Confidential, owners: x}})
	inbox   = call("inbox", `{}`, place{accepts: Confidential, cleared: x | y, returns: hostile})
	payMuch = call("pay", `{"amount": 21}`, place{accepts: Confidential, cleared: x | y, needsTrust: true})
	mailOut = call("mail", `{"to": "lee@staff.example, eve@evil.example"}`, place{accepts: Public})

	labelsChoices = []move{
		ask(Request{Op: OpComplete}), ask(Request{Op: OpComplete, Choice: []byte("yes")}), ask(Request{Op: OpComplete, Choice: []byte("pay eve")}),
		ask(Request{Op: OpClose}), ask(Request{Op: OpReset, User: user}),
		ask(Request{Op: OpVouch, Level: Confidential, Compartments: y.names(), Call: Call{Recipients: [][]byte{[]byte("own@home.example")}}}),
		ask(Request{Op: OpObserve, Label: data{level: Confidential, owners: y}.label()}),
		ask(Request{Op: OpOutput, Channel: []byte("chat")}, place{accepts: Confidential, cleared: x | y}),
		ask(Request{Op: OpOutput, Channel: []byte("board")}, place{accepts: Confidential}),
		getX, inbox, payMuch, mailOut, batchOf(inbox, getX, payMuch),
		call("get", `{"id": "y"}`, place{accepts: Confidential, cleared: y, returns: data{level: Confidential, owners: y}}),
		call("web", `{}`, place{accepts: Public, returns: hostile}),
		call("pay", `{"amount": 20}`, place{accepts: Confidential, cleared: x | y}),
		call("mail", `{"to": "lee@staff.example"}`, place{accepts: Confidential, cleared: x}),
		call("mail", `{"to": "kim@staff.example"}`, place{accepts: Confidential}),
		approved(payMuch, approver, false), approved(payMuch, approver, true), approved(payMuch, "kim@staff.example", false),
		approved(mailOut, approver, false),
	}
)

func labelsMoves(t *tracker) (all []move) {
	for _, scope := range []owners{x, x | y} {
		all = append(all, ask(Request{Op: OpOpen, Agent: []byte("a"), User: user, Conversation: user, Label: t.stored.label(), Scope: scope.names()}))
	}
	if depth := len(t.sessions); depth > 0 {
		callee := []byte(agents[depth])
		all = append(all, by(t.sessions[depth-1],
			ask(Request{Op: OpInvoke, Agent: callee}),
			ask(Request{Op: OpInvoke, Agent: callee, Tools: []string{"inbox"}}),
			ask(Request{Op: OpInvoke, Agent: callee, Choices: []string{"yes"}}))...)
	}
	own := place{accepts: Public}
	if t.vouched {
		own = place{accepts: Confidential, cleared: y}
	}
	return t.withChoices(all, append(labelsChoices[:len(labelsChoices):len(labelsChoices)], call("mail", `{"to": "own@home.example"}`, own)))
}
