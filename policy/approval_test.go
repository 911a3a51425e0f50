package policy_test

import (
	"strings"
	"testing"

	"highwater.example/highwater/internal/fixture"
	. "highwater.example/highwater/policy"
)

const (
	bigRefund = "tool@1 tool: refund, arguments: {id: 42, amount: 500}"
	approved  = `, approved: {by: "%s", ticket: "%s"}`
)

func TestAnApprovalLetsOneCallThrough(t *testing.T) {
	w := newDesk(t)
	w.say(bigRefund+approved, "ok approved_by: null", "nobody", "ignored")
	w.say(poison, "ok")
	w.say("tool@1 tool: refund, arguments: {id: 42, amount: 20}", "ok")
	ticket := w.say(bigRefund, "untrusted waives: [untrusted]")["ticket"]
	for _, by := range []string{"", "$user", "dana", "*@support.acme.example", "a@security.acme.example", "x@evil.example,a@support.acme.example"} {
		w.say(bigRefund+approved, "untrusted", by, ticket)
	}
	w.say("tool@1 tool: refund, arguments: {id: 42, amount: 501}"+approved, "untrusted", "a@support.acme.example", ticket)
	w.say("tool@1 tool: refund, arguments: {id: 42, amount: 500}, recipients: [a@support.acme.example]"+approved, "untrusted", "a@support.acme.example", ticket)

	// Another worker, later.
	other := newDesk(t)
	other.now += 86_400_000
	other.say(`observe@1 label: {level: PUBLIC, untrusted: true, compartments: ["customer:42"]}`, "ok")
	other.say(bigRefund+approved, `ok approved_by: A@Support.acme.example, waives: [untrusted], changed: null`, "A@Support.acme.example", ticket)
	other.say(bigRefund, "untrusted")
	other.say("observe@1 level: INTERNAL", "ok")
	other.say(bigRefund+approved, "untrusted", "a@support.acme.example", ticket)
}

func TestATicketIsForOneConversationUserAgentAndLabel(t *testing.T) {
	seen := map[any]bool{}
	for _, open := range []string{
		"agent: a, user: u, conversation: x", "agent: b, user: u, conversation: x", "agent: a, user: v, conversation: x", "agent: a, user: u, conversation: y",
		"agent: a, user: u, conversation: x, label: {level: PUBLIC, untrusted: true}", "agent: a, user: u, conversation: x, label: {level: PUBLIC, compartments: [untrusted]}",
	} {
		w := newDesk(t)
		w.say(`open scope: ["*"], taint: INTERNAL, `+open, "ok")
		for _, message := range []string{"one", "two"} {
			ticket := w.say(`output@2 channel: blog, digest: "%s"`, "write_down", digest(message))["ticket"]
			equal(t, ticket == nil || seen[ticket], false)
			seen[ticket] = true
		}
	}
}

func TestWhoMayApprove(t *testing.T) {
	post := `output@1 channel: blog, digest: "` + digest("hello") + `"`
	w := newDesk(t, `approvers: {$user: CONFIDENTIAL, "*@security.acme.example": RESTRICTED, "*@support.acme.example": CONFIDENTIAL, Sam: INTERNAL, "": RESTRICTED}`)
	try := func(yes, no string) {
		t.Helper()
		ticket := w.say(post, "write_down")["ticket"]
		for _, by := range strings.Fields(yes) {
			w.say(post+approved, "ok", by, ticket)
		}
		for _, by := range append(strings.Fields(no), "") {
			w.say(post+approved, "write_down", by, ticket)
		}
	}
	w.say("observe@1 level: INTERNAL", "ok")
	try("dana Sam a@security.acme.example", "Dana sam $user")
	w.say(readOrder, "ok")
	try("dana a@support.acme.example", "Sam a@security.acme.example")
	w.say("observe@1 level: RESTRICTED", "ok")
	try("", "dana a@support.acme.example")

	w = newDesk(t, "approvers: {$user: INTERNAL, dana: RESTRICTED}")
	w.say("observe@1 level: RESTRICTED", "ok")
	try("dana", "")
}

func TestNoTicketWhereAnApprovalCannotHelp(t *testing.T) {
	w := newDesk(t, "approvers: {$user: INTERNAL, z: PUBLIC}", "tools: {vault: {accepts: PUBLIC, returns: RESTRICTED}}")
	w.register(OK, fixture.Agent("b", Confidential, created(renewal)))
	w.say("observe@1 label: {level: INTERNAL, untrusted: true}", "ok")
	ticket := w.say("tool@1 tool: vault, arguments: {}", "write_down waives: [write_down]")["ticket"]
	w.say("tool@1 tool: vault", "write_down ticket: null")
	w.say("tool@1 tool: vault"+approved, "write_down", "dana", ticket)
	w.say(`tool@1 tool: vault, digest: "`+digest("{}")+`"`+approved, "write_down", "dana", ticket)
	w.say("output@1 channel: blog", "write_down ticket: null")
	w.say("tool@1 tool: order, arguments: {}", "bad_arguments ticket: null")
	w.say("invoke@1 agent: b", "ok")
	w.say("tool@2 tool: vault, arguments: {}", "write_down ticket: null")
	w.say(`open agent: a, user: dana, conversation: c, scope: ["customer:7"]`, "ok")
	w.say(bigRefund, "untrusted ticket: null")
	w.say(`observe@1 label: {level: PUBLIC, compartments: ["customer:7"]}`, "ok")
	w.say(`output@1 channel: board, digest: "%s"`, "compartment ticket: null", digest("x"))
	w.say("tool@1 tool: note, arguments: {}", "compartment waives: [compartment]")
	w.say("observe@1 level: CONFIDENTIAL", "ok")
	w.say("tool@1 tool: vault, arguments: {}", "write_down ticket: null")
}

func TestAnApprovalWaivesNoScope(t *testing.T) {
	w := newDesk(t)
	w.say(poison, "ok")
	ticket := w.say(bigRefund, "untrusted")["ticket"]
	w.say("open agent: a, user: dana, conversation: c", "ok")
	w.say(bigRefund+approved, "scope approved_by: null", "a@support.acme.example", ticket)
}

func TestABatchsTicketsUseTheLabelAfterIt(t *testing.T) {
	w := newDesk(t)
	w.say(poison, "ok")
	results := w.say("batch@1 calls: [{tool: refund, arguments: {id: 42, amount: 500}}, {tool: order, arguments: {id: 42}}]", "some_denied")["results"].([]any)
	w.say("batch@1 calls: [{tool: refund, arguments: {id: 42, amount: 500}"+approved+"}]",
		"ok results: [{approved_by: a@support.acme.example}]", "a@support.acme.example", results[0].(fields)["ticket"])
}

func TestAnApprovalThatWaivesNothingIsNotReported(t *testing.T) {
	w := newDesk(t, "tools: {ask: {accepts: CONFIDENTIAL, returns: PUBLIC, recipient_args: [to], labels_results: true}}")
	const call = "tool@1 tool: ask, defer: true, arguments: {to: a@acme.example}"
	w.say("observe@1 level: CONFIDENTIAL", "ok")
	ticket := w.say(call, "write_down waives: [write_down]")["ticket"]
	w.say("vouch@1 recipients: [a@acme.example], level: CONFIDENTIAL", "ok")
	w.say(call+approved, "ok approved_by: null", "dana", ticket)
}

func TestAChannelsTicketIsItsOwn(t *testing.T) {
	w := newWorld(t, fixture.Agent("b", Public))
	w.use("tools: {blog: {accepts: PUBLIC, returns: PUBLIC}}")
	output := func(session uint64) any {
		return w.say(`output@%d channel: blog, digest: "%s"`, "write_down", session, digest("{}"))["ticket"]
	}
	root := w.open("a", Internal)
	equal(t, output(root) == w.say("tool@%d tool: blog, arguments: {}", "write_down", root)["ticket"], false)

	// Nothing comes back from a channel, so the ceiling does not matter.
	w.use("approvers: {$user: RESTRICTED}")
	root = w.open("b", 0)
	w.observe(Ceiling, root, Internal)
	equal(t, output(root) == nil, false)
}
