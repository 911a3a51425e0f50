package policy_test

import (
	"reflect"
	"strings"
	"testing"

	"highwater.example/highwater/internal/fixture"
	. "highwater.example/highwater/policy"
)

func TestInvokeDenialsComeInOrder(t *testing.T) {
	nobody := func(c *Certificate) { c.Delegation.CanBeInvokedBy = []string{} }
	w := newWorld(t,
		fixture.Agent("a", Restricted, depth(0), nobody, func(c *Certificate) { c.Delegation.CanInvokeAgents = false }),
		fixture.Agent("b", Public, nobody), fixture.Agent("c", Internal))
	root := w.open("a", Confidential)
	call := func(code Code, agent string) string {
		t.Helper()
		return w.ask(code, req{Op: "invoke", Session: root, Agent: agent}).Reason
	}
	w.revoke("e")
	call(UnknownAgent, "x")
	call(CertRevoked, "e")
	call(CannotInvoke, "a")
	w.register(OK, fixture.Agent("a", Restricted, depth(0), nobody, created(renewal)))
	call(Cycle, "a")
	call(NotAllowed, "b")
	equal(t, strings.HasPrefix(call(Ceiling, "c"), "c's ceiling INTERNAL is below the session's taint CONFIDENTIAL; "), true)
	call(Depth, "d")
}

func TestDepthIsBoundByTheLowestCaller(t *testing.T) {
	w := newWorld(t, fixture.Agent("b", Restricted, depth(2)), fixture.Agent("e", Restricted, depth(0)))
	root := w.open("a", 0)
	w.ask(Depth, req{Op: "invoke", Session: w.invoke(root, "b", "c"), Agent: "d"})
	w.ask(Depth, req{Op: "invoke", Session: w.invoke(root, "e"), Agent: "d"})
	w.invoke(root, "c", "d", "e")
}

func TestACalleesOwnTaint(t *testing.T) {
	w := newWorld(t, fixture.Agent("a", Confidential))
	root := w.open("a", Internal)
	w.ask(Ceiling, req{Op: "invoke", Session: root, Agent: "b", Taint: Restricted})
	equal(t, w.ask(OK, req{Op: "invoke", Session: root, Agent: "b", Taint: Public}).Taint, Internal)
	callee := w.ask(OK, req{Op: "invoke", Session: root, Agent: "b", Taint: Confidential})
	equal(t, callee.Taint, Confidential)
	equal(t, callee.ConversationTaint, Confidential)
	w.hasTaint(root, Internal)
}

func TestCompleteCarriesAllTaintBeneathEvenWhenDenied(t *testing.T) {
	w := newWorld(t, fixture.Agent("a", Internal))
	root := w.open("a", 0)
	b := w.invoke(root, "b")
	before, d, after := w.invoke(b, "c"), w.invoke(b, "c", "d"), w.invoke(b, "e")
	w.observe(Ceiling, d, Restricted)
	w.restart()
	response := w.ask(Ceiling, req{Op: "complete", Session: b})
	equal(t, response.Session, root)
	equal(t, response.Taint, Restricted)
	for _, s := range []uint64{b, before, d, after} {
		w.ended(s)
	}
	w.ask(NoCaller, req{Op: "complete", Session: root})
}

func TestMessage(t *testing.T) {
	w := newWorld(t, fixture.Agent("c", Internal))
	root := w.open("a", 0)
	b, c := w.invoke(root, "b"), w.invoke(root, "c")
	d := w.invoke(b, "d")
	message := func(code Code, from, to uint64) { t.Helper(); w.ask(code, req{Op: "message", Session: from, To: to}) }
	w.observe(OK, d, Confidential)
	message(UnknownSession, d, 99)
	for _, to := range []uint64{root, c, d} {
		message(NotAllowed, d, to)
	}
	message(OK, d, b)
	message(OK, b, root)
	w.hasTaint(root, Confidential)
	message(Ceiling, root, c)
	w.hasTaint(c, Public)
	w.revoke("d")
	message(CertRevoked, b, d)
	message(CertRevoked, d, b)
}

func TestInvocationLimit(t *testing.T) {
	w := newWorld(t)
	w.configure(func(p *Policy) { p.Limits = &Limits{Invocations: new(uint64(2))} })
	root := w.open("a", 0)
	for range 2 {
		w.ask(OK, req{Op: "complete", Session: w.invoke(root, "b")})
	}
	w.restart()
	w.ask(Limit, req{Op: "invoke", Session: root, Agent: "b"})
	w.invoke(w.open("c", 0), "b")
	w.invoke(w.ask(OK, req{Op: "reset", Session: root, User: "u"}).Session, "b")
}

func TestChainRecord(t *testing.T) {
	w := newWorld(t, fixture.Agent("b", Restricted, depth(2)))
	root := w.open("a", 0)
	w.observe(OK, root, Confidential)
	w.now += 1500
	b := w.ask(OK, req{Op: "invoke", Session: root, Agent: "b", Task: "Work out win rates"}).Session
	w.observe(OK, b, Restricted)
	w.restart()
	want := ChainRecord{InvocationID: "inv_2", MaxDepthAllowed: 2, CurrentDepth: 2, Chain: []ChainEntry{
		{AgentID: "a", AgentName: "Agent a", InvokedAt: "2026-06-01T10:00:00Z", TaintAtInvocation: Public},
		{AgentID: "b", AgentName: "Agent b", InvokedAt: "2026-06-01T10:00:01.500Z", TaintAtInvocation: Confidential, Task: "Work out win rates"},
	}}
	if got := w.ask(OK, req{Op: "chain", Session: b}).Chain; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func TestOpen(t *testing.T) {
	w := newWorld(t, fixture.Agent("a", Confidential))
	r := req{Op: "open", Agent: "a", User: "u", Conversation: "with a", Taint: Restricted}
	equal(t, w.ask(Ceiling, r).Session, 0)
	root := w.open("a", Internal)
	equal(t, w.open("a", Public), root)
	w.hasTaint(root, Internal)

	for _, other := range []req{
		{Op: "open", Agent: "b", User: "u", Conversation: "with a", Taint: Restricted},
		{Op: "open", Agent: "a", User: "v", Conversation: "with a", Taint: Restricted},
		{Op: "open", Agent: "a", User: "v", Conversation: "closed", StoredUser: "u"},
	} {
		equal(t, w.ask(ConversationConflict, other).Session, 0)
	}
	w.hasTaint(root, Internal)
	equal(t, w.ask(Ceiling, r).Session, root)
	w.hasTaint(root, Restricted)
}

func TestResetAndClose(t *testing.T) {
	w := newWorld(t)
	root := w.ask(OK, req{Op: "open", Agent: "a", User: "u", Conversation: "with a", Task: "secret"}).Session
	b := w.invoke(root, "b")
	w.observe(OK, b, Restricted)
	w.ask(ResetForbidden, req{Op: "reset", Session: b, User: "u"})
	w.ask(ResetForbidden, req{Op: "reset", Session: root, User: "v"})
	w.ask(NotAllowed, req{Op: "close", Session: b})

	fresh := w.ask(OK, req{Op: "reset", Session: root, User: "u"})
	equal(t, fresh.ConversationTaint, Public)
	equal(t, w.last()["clear_history"], any(true))
	w.ended(root)
	w.ended(b)
	equal(t, w.ask(OK, req{Op: "chain", Session: fresh.Session}).Chain.Chain[0].Task, "")

	w.observe(OK, w.invoke(fresh.Session, "b"), Internal)
	closed := w.ask(OK, req{Op: "close", Session: fresh.Session})
	equal(t, closed.ConversationTaint, Internal)
	equal(t, closed.Session, 0)
	w.restart()
	equal(t, w.open("a", 0), 5)
}
