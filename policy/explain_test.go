package policy_test

import (
	"fmt"
	"strings"
	"testing"
)

// explained lists the checks of a request, with "!" before one that failed, and a certificate's as "cert".
func (w *world) explained(request, want string) {
	w.t.Helper()
	code := "ok"
	if _, failed, found := strings.Cut(want, "!"); found {
		code = failed
	}
	var got []string
	for _, check := range w.say(request+", explain: true", code)["checks"].([]any) {
		mark := map[any]string{false: "!"}[check.(fields)["passed"]]
		got = append(got, fmt.Sprint(mark, check.(fields)["check"]))
	}
	short := strings.NewReplacer("cert_untrusted cert_revoked cert_not_yet_valid cert_expired", "cert", "unknown_session ", "")
	equal(w.t, short.Replace(strings.Join(got, " ")), want)
}

func TestExplainListsTheChecksThatApply(t *testing.T) {
	w := newDesk(t)
	w.explained("tool@1 tool: note", "cert unknown_tool capability write_down ceiling")
	w.explained("tool@1 tool: note, refused: limit", "cert !limit")
	w.explained("tool@1 tool: order", "cert unknown_tool capability !bad_arguments")
	w.explained("invoke@1 agent: x", "cert !unknown_agent")
	w.explained("invoke@1 agent: b", "cert unknown_agent cert cannot_invoke cycle not_allowed ceiling depth limit limit limit limit")
	w.explained("complete@2 choice: x", "no_caller cert cert ceiling")
	w.explained("open agent: a, user: u, conversation: d", "unknown_agent cert conversation_conflict ceiling limit limit")
	w.say("invoke@1 agent: b, tools: [], choices: [x]", "ok session: 4")
	w.explained("tool@4 tool: note", "cert cert unknown_tool capability !capability")
	w.explained("output@4 channel: chat", "cert cert !not_allowed")
	w.load("ok", "", agent("a"))
	w.load("ok", "")
	w.explained("tool@1 tool: note", "!unknown_agent")
	w.explained("open agent: a, user: u, conversation: e", "!unknown_agent")
}
