package policy_test

import "testing"

const isolate = `invoke@1 agent: b, choices: ["yes", "no"]`

func TestNarrowingBindsAllBeneath(t *testing.T) {
	w := newDesk(t)
	w.say("invoke@1 agent: b, tools: [note, fetch]", "ok label: null")
	w.say("invoke@2 agent: c, tools: [note, search]", "ok")
	w.say("invoke@3 agent: d", "ok")
	w.say("invoke@1 agent: b, tools: []", "ok session: 5")
	w.restart()
	w.say("tool@4 tool: note", "ok")
	w.say("tool@4 tool: search", "capability")
	w.say("tool@4 tool: fetch, arguments: '['", "capability")
	w.say("tool@5 tool: note", "capability")
	w.say("output@4 channel: chat", "ok")
	w.say("complete@2", "ok")
}

func TestOnlyAChoiceLeavesAnIsolatedCall(t *testing.T) {
	const secret = `{level: CONFIDENTIAL, compartments: ["customer:42"]}`
	w := newDesk(t)
	w.say(isolate, "ok label: {level: PUBLIC, untrusted: true}, conversation_label: null")
	w.say("invoke@2 agent: c", "ok")
	w.restart()
	w.say("tool@3 tool: order, arguments: {id: 42}", "ok conversation_label: "+secret)
	w.say("tool@3 tool: search, defer: true", "ok")
	w.say("output@2 channel: chat", "not_allowed")
	w.say("output@3 channel: fax", "not_allowed")
	w.say("message@3 to: 2", "ok conversation_label: "+secret)
	w.say("message@2 to: 3", "ok")
	w.say("message@2 to: 1", "not_allowed")
	w.say("message@1 to: 2", "ok")
	w.say(`complete@2 choice: "no"`, "ok session: 1, label: "+secret)

	w.say(isolate, "ok session: 4")
	w.say("observe@4 level: RESTRICTED", "ok")
	w.say(`complete@4 choice: "Yes"`, `bad_choice label: {level: RESTRICTED, compartments: ["customer:42"]}`)
	w.say(`invoke@1 agent: b, choices: [""]`, "ok session: 5")
	w.say("complete@5", "bad_choice")
	w.say(isolate, "ok session: 6")
	w.revoke("b")
	w.say("complete@6", "cert_revoked")
}

func TestAnAncestorThatEndsAnIsolatedCallStaysTrusted(t *testing.T) {
	w := newDesk(t)
	w.say("invoke@1 agent: b", "ok")
	w.say("invoke@2 agent: c, choices: [x]", "ok")
	w.say("invoke@3 agent: d, label: {level: INTERNAL, untrusted: true}", "ok")
	w.say("complete@2", "ok taint: INTERNAL, label: null, conversation_label: null")
}

func TestTheLogKeepsNoAnswerThatIsNotAChoice(t *testing.T) {
	w := newDesk(t)
	w.say(isolate, "ok")
	w.say(`complete@2 audit: true, choice: "yes"`, "ok audit: {request: null}")
	w.say(isolate, "ok")
	w.say("complete@3 audit: true, choice: secret", `bad_choice audit: {request: {choice: "sha256:`+digest("secret")+`"}}`)
	w.say("complete@3 audit: true, choice: secret", `unknown_session audit: {request: {choice: "sha256:`+digest("secret")+`"}}`)
	w.say("complete@1 audit: true, choice: secret", `no_caller audit: {request: {choice: "sha256:`+digest("secret")+`"}}`)
}
