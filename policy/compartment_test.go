package policy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "highwater.example/highwater/policy"
)

func TestLabelsFormALattice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "a!", "a*", "ab", "ab*", "abc", "b", "b*", "*"}
	some := func() Label {
		l := Label{Level: Level(1 + random.IntN(4)), Untrusted: random.IntN(3) == 0, Unlabelled: random.IntN(3) == 0}
		for range random.IntN(4) {
			l.Compartments = append(l.Compartments, names[random.IntN(len(names)-random.IntN(2))])
		}
		return l.Join(Label{})
	}
	for range 3000 {
		a, b, c := some(), some(), some()
		both := a.Join(b)
		equal(t, fmt.Sprint(both), fmt.Sprint(b.Join(a)))
		equal(t, fmt.Sprint(both.Join(c)), fmt.Sprint(a.Join(b.Join(c))))
		equal(t, slices.IsSorted(both.Compartments) && a.FlowsTo(both) && b.FlowsTo(both), true)
		equal(t, both.FlowsTo(c), a.FlowsTo(c) && b.FlowsTo(c))
		equal(t, a.FlowsTo(b), fmt.Sprint(both) == fmt.Sprint(b))
	}
}

func TestACompartmentIsFilledWithOnePlainValue(t *testing.T) {
	w := newDesk(t, `tools: {pair: {accepts: RESTRICTED, returns: PUBLIC, compartments: ["customer:z{a.b}:{c}", "customer:{c}"]}}`)
	for _, arguments := range []string{`{}`, `{"id":null}`, `{"id":[1,2]}`, `{"id":{}}`, `{"ID":1}`, `{"id":"*"}`, `{"id":"a/b"}`, `{"id":"a..b"}`,
		`{"id":"é"}`, `{"id":"` + strings.Repeat("x", 129) + `"}`} {
		equal(t, strings.Contains(w.call("order", arguments, "bad_arguments")["reason"].(string), "a..b"), false)
	}
	w.say("tool@1 tool: order", "bad_arguments")
	w.call("pair", `{"a":{"b":[".A_.@+-"]},"c":7}`, `ok label: {level: PUBLIC, compartments: ["customer:7", "customer:z.A_.@+-:7"]}`)
	newDesk(t).call("order", `{"id":"`+strings.Repeat("x", 128)+`"}`, "ok")
}

func TestAHeldCompartmentHidesNoOther(t *testing.T) {
	w := newDesk(t, `tools: {search: {accepts: RESTRICTED, returns: PUBLIC, compartments: ["customer:{a}", "customer:{b}"]}}`)
	w.say(readOrder, "ok")
	w.call("search", `{"a":42,"b":7}`, `ok label: {level: CONFIDENTIAL, compartments: ["customer:42", "customer:7"]}`)
}

func TestEveryCompartmentMustBeCleared(t *testing.T) {
	w := newDesk(t, `compartments: {"customer:*": {channels: [chat]}, "customer:4*": {tools: [email], recipients: ["*@support.acme.example"]},
		"customer:42": {tools: [fetch], recipients: ["*.acme.example", boss@acme.example]}, "customer:and-a-long-name*": {}}`,
		`recipients: {"*@acme.example": CONFIDENTIAL, "*@support.acme.example": CONFIDENTIAL, "*.acme.example": CONFIDENTIAL, x.example: CONFIDENTIAL}`)
	w.say(readOrder, `ok label: {level: CONFIDENTIAL, compartments: ["customer:42"]}, conversation_label: {level: CONFIDENTIAL, compartments: ["customer:42"]}`)
	w.say(readOrder, "ok changed: null")
	w.say("tool@1 tool: order, arguments: {id: 7}", "compartment")
	w.say("tool@1 tool: order, arguments: {id: 42}, recipients: [a@acme.example]", "compartment")
	w.say("tool@1 tool: order, arguments: {id: 42}, recipients: [a@support.acme.example]", "ok")
	w.say("tool@1 tool: note", "compartment")
	w.say("output@1 channel: chat", "ok")
	w.say("output@1 channel: board", "compartment")
	w.say("tool@1 tool: email, arguments: {to: [A@support.acme.example, boss@acme.example]}", "ok")
	w.say("tool@1 tool: email, arguments: {to: [a@support.acme.example, b@acme.example]}", "compartment")
	w.say("tool@1 tool: email, arguments: {}", "write_down waives: [write_down, compartment]")
	w.say(`tool@1 tool: email, arguments: {to: "*@support.acme.example"}`, "write_down waives: [write_down, compartment]")
	w.say("tool@1 tool: email, arguments: {to: docs.acme.example}", "write_down waives: [write_down, compartment]")
	w.say("tool@1 tool: fetch, arguments: {url: x.example}", "compartment")
	w.say("tool@1 tool: fetch, arguments: {url: docs.acme.example}", "ok")
	w.say(`observe@1 label: {level: PUBLIC, compartments: ["customer:7"]}`, "ok")
	w.say("tool@1 tool: email, arguments: {to: a@support.acme.example}", "compartment")
}

func TestScopeFollowsCeiling(t *testing.T) {
	const theirs = `label: {level: PUBLIC, compartments: ["customer:7"]}`
	w := newDesk(t)
	w.say(`open agent: a, user: dana, conversation: c, scope: ["customer:42"]`, "ok session: 1, changed: true")
	w.say(`open agent: a, user: dana, conversation: c, scope: ["customer:42"]`, "ok changed: null")
	w.say("tool@1 tool: order, arguments: {id: 7}", "scope taint: PUBLIC")
	w.say("invoke@1 agent: b, "+theirs, "scope")
	w.say("observe@1 withhold: true, "+theirs, "scope label: null")
	w.say("invoke@1 agent: b", "ok session: 2")
	w.say("observe@2 "+theirs, "scope "+theirs)
	w.say("message@2 to: 1", "scope")
	w.say("output@2 channel: chat", "scope")
	w.say("tool@2 tool: search", "scope")
	w.say("invoke@2 agent: c", "scope")
	w.say("complete@2", "scope session: 1, "+theirs)
	w.say("reset@1 user: dana", "ok session: 3, label: null")
	w.say("tool@3 tool: order, arguments: {id: 42}", "ok")

	w.say("open agent: a, user: dana, conversation: c", "scope session: 3")
	w.say("output@3 channel: chat", "ok") // a denied open sets no scope
	w.say(`open agent: a, user: dana, conversation: c, scope: ["customer:42"], `+theirs, "scope")
	w.say("output@3 channel: chat", "scope")
	w.say("open agent: a, user: dana, conversation: new, "+theirs, "scope session: null")
	w.say(`open agent: a, user: dana, conversation: new, scope: ["*"], taint: INTERNAL, `+theirs, `ok label: {level: INTERNAL, compartments: ["customer:7"]}`)
	w.say("close@4", `ok conversation_label: {level: INTERNAL, compartments: ["customer:7"]}`)
}

func customers(from, to int) (list []string) {
	for i := from; i < to; i++ {
		list = append(list, fmt.Sprint("customer:", i))
	}
	return list
}

func TestPast256CompartmentsBecomePatterns(t *testing.T) {
	w := newDesk(t)
	observe := func(compartments []string, expect string) fields {
		return w.tell(fields{"op": "observe", "session": 1, "label": Label{Level: Public, Compartments: compartments}}, expect)
	}
	equal(t, len(observe(customers(0, 256), "ok")["label"].(fields)["compartments"].([]any)), 256)
	w.restart()
	observe(customers(256, 257), `ok label: {level: PUBLIC, compartments: ["customer:*"]}`)
	w.say("output@1 channel: chat", "ok")
	w.say(readOrder, "compartment")
	observe(append(customers(0, 1), "other"), `scope label: {level: PUBLIC, compartments: ["customer:*", other]}`)

	labels := []Label{{Level: Internal, Compartments: customers(0, 300)}, {Level: Public, Untrusted: true}}
	w.tell(fields{"op": "join", "labels": labels}, `ok label: {level: INTERNAL, compartments: ["*"], untrusted: true}`)
	w.tell(fields{"op": "join", "labels": labels[:1], "scope": []string{"cust*"}}, `ok label: {level: INTERNAL, compartments: ["cust*"]}`)
	w.say("join labels: []", "ok label: {level: PUBLIC}")
	w.say(`join labels: [{level: PUBLIC, compartments: ["a*b"]}]`, "bad_request field: labels.0.compartments")
	w.say(`join labels: [{level: PUBLIC, compartments: [""]}]`, "bad_request")
	w.tell(fields{"op": "join", "scope": customers(0, 257)}, "limit")
}

func TestVouching(t *testing.T) {
	const mail = "tool@1 tool: email, arguments: {to: %s}"
	w := newDesk(t)
	w.say(readOrder, "ok")
	w.say("vouch@1 recipients: [a@home.example], level: RESTRICTED", "not_allowed")
	w.say("vouch@1 recipients: [A@home.example, a@home.example], level: CONFIDENTIAL", "ok changed: true")
	w.say(mail, "compartment", "a@home.example")
	w.say(`vouch@1 recipients: [a@home.example, temp@acme.example, temp+x@acme.example, b@acme.example], level: CONFIDENTIAL, compartments: ["customer:4*"]`, "ok")
	w.restart()
	w.say(mail, "ok", "a@HOME.example")
	w.say(mail, "ok", "b@acme.example")
	w.say(mail, "write_down", "a+x@home.example")
	w.say(mail, "write_down", "temp@acme.example")
	w.say(mail, "write_down", "temp+x@acme.example")
	w.say("invoke@1 agent: b", "ok")
	w.say("tool@2 tool: email, arguments: {to: a@home.example}", "ok")
	w.say("vouch@2 recipients: [x@evil.example], level: PUBLIC", "not_allowed")

	w.use("vouching: {up_to: INTERNAL}")
	w.say(mail, "write_down waives: [write_down]", "a@home.example")
	w.use("vouching: null")
	w.say(mail, "write_down waives: [write_down, compartment]", "a@home.example")
	w.say("vouch@1 recipients: [], level: PUBLIC", "not_allowed")
	w.use()
	w.say("reset@1 user: dana", "ok session: 3")
	w.say("observe@3 level: INTERNAL", "ok")
	w.say("tool@3 tool: email, arguments: {to: a@home.example}", "write_down")
	w.say("vouch@3 recipients: [a@home.example], level: RESTRICTED, observe_only: true", "not_allowed waived: true, changed: null")

	vouch := func(names []string, expect string) {
		w.tell(fields{"op": "vouch", "session": 3, "recipients": names, "level": "PUBLIC"}, expect)
	}
	vouch(append(customers(0, 9998), "x", "X"), "ok")
	vouch([]string{"x", "y", "Y"}, "ok")
	vouch([]string{"z"}, "limit")
	w.revoke("a")
	vouch([]string{"x"}, "cert_revoked")
}

func TestADeferredCallTakesItsResultsLabel(t *testing.T) {
	w := newDesk(t, `tools: {memory: {accepts: RESTRICTED, returns: RESTRICTED, labels_results: true, compartments: ["{space}:1"]}}`)
	w.say("tool@1 tool: search, defer: true", "ok taint: PUBLIC, returns: {level: RESTRICTED, untrusted: true}")
	w.say("tool@1 tool: memory, defer: true, arguments: {space: other}", "scope returns: null")
	w.say("batch@1 calls: [{tool: search, defer: true}, {tool: fetch, defer: true, arguments: {url: a.example}}]",
		"ok label: {level: PUBLIC, untrusted: true}, results: [{returns: {level: RESTRICTED, untrusted: true}}, {returns: null}]")
	w.say("batch@1 defer: true, calls: [{tool: memory, arguments: {space: customer}}]", `ok label: {level: PUBLIC, untrusted: true, compartments: ["customer:1"]}`)
	w.say("tool@1 tool: search", "ok taint: RESTRICTED, returns: null")
}

func TestOneCallsFaultDeniesOnlyThatCall(t *testing.T) {
	long := strings.Repeat("x", 2000)
	newDesk(t).say(`batch@1 calls: [{tool: %s}, {tool: note, recipients: [%[1]s]}, {tool: note}, {tool: note, arguments: "["}, {tool: 7}, {}, {tool: note, session: 1},
		{tool: note, refused: limit}, {tool: note, refused: ok}, {tool: note, refused: bad_arguments}, 7, {tool: order, arguments: {id: 1}}]`,
		`some_denied taint: CONFIDENTIAL, results: [{code: limit}, {code: limit}, {code: ok}, {code: bad_arguments}, {code: bad_request}, {code: bad_request},
		{code: bad_request}, {code: limit}, {code: bad_request}, {code: bad_arguments}, {code: bad_request}, {code: ok}]`, long)
}

func TestTheConversationCoversASessionThatWidens(t *testing.T) {
	w, many := newDesk(t), make([]string, 257)
	for i := range many {
		many[i] = fmt.Sprintf(`"customer:1%d"`, i)
	}
	w.say(`invoke@1 agent: b, label: {level: PUBLIC, compartments: ["customer:1*"]}`, "ok")
	const widened = `{level: PUBLIC, compartments: ["customer:*"]}`
	w.say("observe@1 label: {level: PUBLIC, compartments: [%s]}", "ok label: "+widened+", conversation_label: "+widened, strings.Join(many, ","))
	w.restart()
}

func TestOneCompartmentHasOneReading(t *testing.T) {
	w := newDesk(t, `tools: {t: {accepts: RESTRICTED, returns: PUBLIC, compartments: ["{org}--{id}.x"]}}`)
	w.say(`open agent: a, user: dana, conversation: c, scope: ["acme--*"]`, "ok")
	w.call("t", `{"org":"acme--rival","id":"1"}`, "bad_arguments")
	w.call("t", `{"org":"acme-","id":"1"}`, "bad_arguments")
	w.call("t", `{"org":"acme-rival","id":"1"}`, "scope")
	w.call("t", `{"org":"acme","id":"1--2.x"}`, "ok")
}

func TestEachRecipientIsClearedForEachCompartment(t *testing.T) {
	w := newDesk(t, `compartments: {"customer:*": {tools: [email]}, "customer:2": {recipients: [two@acme.example]}}`)
	w.say(`observe@1 label: {level: PUBLIC, compartments: ["customer:1", "customer:2", "customer:3", "customer:4"]}`, "ok")
	for _, c := range [][3]string{
		{"two", `"customer:1", "customer:3", "customer:4"`, "ok"}, {"two", `"customer:1", "customer:3"`, "compartment"},
		{"two", `"customer:3", "customer:4"`, "compartment"}, {"one", `"customer:1", "customer:3", "customer:4"`, "compartment"},
	} {
		w.say("vouch@1 recipients: [%s@acme.example], level: PUBLIC, compartments: [%s]", "ok", c[0], c[1])
		w.say(`tool@1 tool: email, arguments: {to: "%s@acme.example", cc: "%[1]s@acme.example"}`, c[2], c[0])
	}
}

func TestFixedCompartmentsNeedNoArguments(t *testing.T) {
	w := newDesk(t, `tools: {both: {accepts: INTERNAL, returns: PUBLIC, labels_results: true, compartments: ["customer:b", "customer:a"]}}`)
	w.say("observe@1 level: INTERNAL", "ok")
	w.say("tool@1 tool: both, defer: true", `ok returns: {level: PUBLIC, compartments: ["customer:a", "customer:b"]}`)
}
