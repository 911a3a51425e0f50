package mcpguard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
	"highwater.example/highwater/host/sqlitestore"
	"highwater.example/highwater/policy"
)

type object = map[string]any

func withLabels(p *policy.Policy) {
	edit := func(name string, change func(*policy.Tool)) {
		tool := p.Tools[name]
		change(&tool)
		p.Tools[name] = tool
	}
	edit("web", func(t *policy.Tool) { t.ReturnsUntrusted = true })
	edit("crm", func(t *policy.Tool) { t.Compartments = []string{"customer:{id}"} })
	edit("email", func(t *policy.Tool) { t.NeedsTrust = true })
	edit("payroll", func(t *policy.Tool) { t.LabelsResults = true })
	p.Compartments = map[string]policy.Clearance{"customer:*": {Tools: []string{"email"}}}
	p.Vouching, p.Approvers = &policy.Vouching{UpTo: policy.Confidential}, policy.Approvers{"$user": policy.Confidential}
}

func TestScopeAndVouching(t *testing.T) {
	w := newWorld(t).configure(withLabels).connect(nil)
	session := must(w.guard.Open(host.Conversation{Agent: "a", User: "alice", ID: "c", Scope: &host.Scope{"customer:42"}}))
	w.denied(w.call(session, "crm", object{"id": 7}), policy.Scope)
	w.ok(w.call(session, "crm", object{"id": 42}))
	home := object{"to": "alice@home.example"}
	w.denied(w.call(session, "email", home), policy.WriteDown)
	w.ok(session.Vouch([]string{"alice@home.example"}, policy.Confidential, "customer:42"))
	w.ok(w.call(session, "email", home))
	w.reached(`crm{"id":42}`, `email{"to":"alice@home.example"}`)
}

func TestANarrowedAndIsolatedReaderLeavesItsCallerTrusted(t *testing.T) {
	w := newWorld(t).configure(withLabels).connect(nil)
	session := w.open("c")
	must(host.DelegateWith(t.Context(), session, host.Invocation{Agent: "b", Tools: []string{"web"}, Choices: []string{"spam"}},
		func(_ context.Context, reader *host.Session) (string, error) {
			w.denied(w.call(reader, "wiki", nil), policy.Capability)
			return "spam", w.call(reader, "web", nil)
		}))
	w.ok(w.call(session, "email", nil))
	w.ok(w.call(session, "web", nil))
	w.denied(w.call(session, "email", nil), policy.Untrusted)
}

func TestAnApprovalResumesInAnotherWorkerOnce(t *testing.T) {
	store := must(sqlitestore.Open(t.Context(), t.TempDir()))
	t.Cleanup(func() { _ = store.Close() })
	var shown mcpguard.Pending
	var given *host.Approval
	options := &mcpguard.Options{Approve: func(_ context.Context, p mcpguard.Pending) *host.Approval { shown = p; return given }}
	worker := func() *world { return newWorld(t, host.WithStore(store)).configure(withLabels).connect(options) }
	first, second := worker(), worker()
	first.ok(first.call(first.open("c"), "web", nil))
	arguments := object{"to": "<a@b.example>"}
	first.denied(first.call(first.open("c"), "email", arguments), policy.Untrusted)
	first.mentions(fmt.Sprint(shown.Tool, string(shown.Arguments), shown.Denial.Waives), `email{"to":"<a@b.example>"}[untrusted]`)

	approval := host.Approval{By: "alice", Ticket: shown.Denial.Ticket}
	first.denied(first.call(first.open("c"), "email", object{"to": "<a@b.example>", "approved": approval}), policy.Untrusted)
	given = &approval
	outcomes := mcpguard.CallTools(second.as(second.open("c")), mcpguard.Call{Server: second.server, Params: &mcp.CallToolParams{Name: "email", Arguments: arguments}})
	second.ok(outcomes[0].Result.GetError())
	first.denied(first.call(first.open("c"), "email", arguments), policy.Untrusted)
	first.reached("web{}")
	second.reached(`email{"to":"<a@b.example>"}`)
}

func TestAnswersToAServerCannotBeApprovedUnseen(t *testing.T) {
	w := newWorld(t).configure(withLabels)
	session := w.connect(&mcpguard.Options{Approve: func(_ context.Context, p mcpguard.Pending) *host.Approval {
		return &host.Approval{By: "alice", Ticket: p.Denial.Ticket}
	}}).open("c")
	w.ok(session.Observe(policy.Internal))
	params := &mcp.CallToolParams{Name: "web", InputResponses: mcp.InputResponseMap{"q": &mcp.ElicitResult{Action: "accept"}}}
	w.denied(must(w.server.CallTool(w.as(session), params)).GetError(), policy.WriteDown)
	params.InputResponses, params.RequestState = nil, "unseen"
	w.denied(must(w.server.CallTool(w.as(session), params)).GetError(), policy.WriteDown)
	w.reached()
}

func TestAToolLabelsItsResultOnlyIfThePolicyLetsIt(t *testing.T) {
	w := newWorld(t).configure(withLabels)
	for _, tool := range []string{"payroll", "wiki"} {
		w.tool(tool, func(_ context.Context, req *mcp.CallToolRequest) (result *mcp.CallToolResult, err error) {
			result = says("")
			return result, json.Unmarshal(req.Params.Arguments, result)
		})
	}
	w.connect(&mcpguard.Options{Client: &mcp.ClientOptions{MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}}})
	labelled := func(label object) object { return object{"_meta": object{mcpguard.LabelKey: label}} }
	for i, c := range []struct {
		tool     string
		result   object
		want     policy.Label
		withheld bool
	}{
		{"payroll", labelled(object{"level": "INTERNAL", "untrusted": true}), policy.Label{Level: policy.Internal, Untrusted: true}, false},
		{"payroll", object{"structuredContent": labelled(object{"level": "PUBLIC"})}, policy.Label{Level: policy.Restricted}, false},
		{"payroll", object{"isError": true, "_meta": object{mcpguard.LabelKey: object{"level": "PUBLIC"}}}, policy.Label{Level: policy.Restricted}, false},
		{"payroll", labelled(object{"level": "PUBLIC", "compartments": []string{"customer:7"}}), policy.Label{Level: policy.Public}, true},
		{"payroll", labelled(object{"level": "PUBLIC", "untrustd": true}), policy.Label{Level: policy.Public}, true},
		{"payroll", object{"resultType": "input_required", "inputRequests": object{"q": object{"method": "elicitation/create", "params": object{}}},
			"_meta": object{mcpguard.LabelKey: object{"level": "PUBLIC"}}, "content": nil}, policy.Label{Level: policy.Restricted}, false},
		{"wiki", labelled(object{"level": "PUBLIC"}), policy.Label{Level: policy.Internal}, false},
	} {
		session := w.open(fmt.Sprint(i))
		err := w.call(session, c.tool, c.result)
		if got := session.Label(); errors.Is(err, mcpguard.ErrWithheld) != c.withheld || !reflect.DeepEqual(got, c.want) {
			t.Errorf("case %d: got %v and %v", i, got, err)
		}
	}
}

func TestAnEmbeddedResourceCountsAsRead(t *testing.T) {
	w := newWorld(t)
	uri := "file:///hr/pay"
	embedded := func() mcp.Content {
		return &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: uri, Text: "182,000"}}
	}
	w.tool("web", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{embedded()}}, nil
	})
	w.mcp.AddPrompt(&mcp.Prompt{Name: "p"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: embedded()}}}, nil
	})
	w.connect(&mcpguard.Options{Resources: map[string]string{"file:///hr/": "payroll"}, Prompts: map[string]string{"p": "web"}})
	for name, request := range map[string]func(*host.Session) error{
		"tool": func(s *host.Session) error { return w.call(s, "web", nil) },
		"prompt": func(s *host.Session) error {
			_, err := w.server.GetPrompt(w.as(s), &mcp.GetPromptParams{Name: "p"})
			return err
		},
	} {
		uri = "file:///hr/pay"
		w.ok(request(w.open(name)))
		w.tainted(w.open(name), policy.Restricted)
		err := request(must(w.open(name+" low").Invoke("d", "")))
		w.denied(err, policy.Ceiling)
		w.mentions(fmt.Sprint(err), "withheld")
		uri = "file:///elsewhere"
		w.denied(request(w.open(name+" unmapped")), policy.UnknownTool)
	}
}
