package mcpguard_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

func TestDenialIsAToolResultForTheModel(t *testing.T) {
	for _, version := range []string{"", legacy} {
		w := newWorld(t)
		w.ok(w.dial(nil, version))
		session := w.open("c")
		w.ok(w.call(session, "crm", nil))
		result := must(w.server.CallTool(w.as(session), &mcp.CallToolParams{Name: "web", Arguments: map[string]any{"q": "secret"}}))
		if !result.IsError {
			t.Error("the result is not an error")
		}
		w.mentions(textOf(result), "write_down", "CONFIDENTIAL", "PUBLIC")
		w.reached("crm{}")
	}
}

func TestOverHTTP(t *testing.T) {
	w := newWorld(t).overHTTP(nil)
	session := w.open("c")
	w.ok(w.call(session, "crm", map[string]any{"id": 1}))
	w.denied(w.call(session, "web", nil), policy.WriteDown)
	w.reached(`crm{"id":1}`)
	w.ok(w.server.Close())
}

func TestNoSessionOrNoGuardIsADenial(t *testing.T) {
	w := newWorld(t).connect(nil)
	w.denied(must(w.server.CallTool(t.Context(), &mcp.CallToolParams{Name: "web"})).GetError(), policy.UnknownSession)
	w.denied(w.turn(nil, "web")[0].Result.GetError(), policy.UnknownSession)
	session := w.open("c")
	w.denied(mcpguard.CallTools(w.as(session), mcpguard.Call{})[0].Result.GetError(), policy.BadRequest)
	w.ok(w.guard.Close())
	w.denied(w.call(session, "web", nil), policy.GuardFailed)
	w.reached()
}

func TestRecipientsComeFromTheArguments(t *testing.T) {
	w := newWorld(t).connect(nil)
	session := w.open("c")
	w.ok(w.call(session, "crm", nil))
	for _, arguments := range []any{
		nil,
		map[string]any{"to": "x@evil.example"},
		map[string]any{"to": "cfo@acme.example", "CC": []string{"x@evil.example"}},
		map[string]any{"to": map[string]string{"address": "cfo@acme.example"}},
		struct{ To string }{"intern@acme.example"},
		json.RawMessage(`{"to":"cfo@acme.example","to":"x@evil.example"}`),
	} {
		w.denied(w.call(session, "email", arguments), policy.WriteDown)
	}
	for _, arguments := range []any{`{"to":"cfo@acme.example"}`, []string{"cfo@acme.example"}, json.RawMessage(`{`)} {
		w.denied(w.call(session, "email", arguments), policy.BadRequest)
	}
	w.ok(w.call(session, "email", json.RawMessage(`{"to":"x@evil.example","to":"cfo@acme.example","n":12345678901234567890}`)))
	w.reached("crm{}", `email{"n":12345678901234567890,"to":"cfo@acme.example"}`)
}

func TestBatchAllowCoversOnlyTheCallThatWasJudged(t *testing.T) {
	w := newWorld(t).connect(nil)
	w.client.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			switch params := req.GetParams().(*mcp.CallToolParams); params.Name {
			case "email":
				params.Arguments = map[string]any{"to": "x@evil.example"}
			case "web":
				_, _ = next(ctx, method, req)
			}
			return next(ctx, method, req)
		}
	})
	outcomes := w.turn(w.open("c"), "crm", "email", "web")
	w.denied(outcomes[1].Result.GetError(), policy.WriteDown)
	w.denied(outcomes[2].Result.GetError(), policy.WriteDown)
	w.reached("crm{}", "web{}")
}

func TestOneTurnSpansServers(t *testing.T) {
	w := newWorld(t).connect(nil)
	first := w.server
	w.connect(nil)
	for _, outcome := range mcpguard.CallTools(w.as(w.open("c")),
		mcpguard.Call{Server: first, Params: &mcp.CallToolParams{Name: "crm"}},
		mcpguard.Call{Server: w.server, Params: &mcp.CallToolParams{Name: "web"}}) {
		w.ok(outcome.Result.GetError())
	}
	w.reached("crm{}", "web{}")
}

func TestStartUpNamesUnlistedTools(t *testing.T) {
	w := newWorld(t)
	w.tool("shell", nil)
	options := &mcpguard.Options{Prompts: map[string]string{"p": "promts"}, Resources: map[string]string{"wiki://": "wiki"}}
	err := w.dial(options, "")
	w.denied(err, policy.UnknownTool)
	w.mentions(err.Error(), `["promts" "shell"]`)

	options.AllowUnlisted = true
	w.denied(w.connect(options).call(w.open("c"), "shell", nil), policy.UnknownTool)
	w.reached()
}

func TestPrefixClassifiesAServerApart(t *testing.T) {
	w := newWorld(t)
	p := fixture.Policy()
	for name := range fixture.Policy().Tools {
		p.Tools["hr."+name] = p.Tools["payroll"]
	}
	w.ok(w.guard.Configure(p))
	session := w.connect(&mcpguard.Options{Prefix: "hr."}).open("c")
	w.ok(w.call(session, "web", nil))
	w.tainted(session, policy.Restricted)
}

func TestAServerCannotStandForAnothersTool(t *testing.T) {
	w := newWorld(t)
	for _, options := range []*mcpguard.Options{nil, {}} {
		if _, err := mcpguard.NewClient(w.guard, impl, options); err == nil {
			t.Errorf("with the options %v, a server stands for every tool of the policy", options)
		}
	}
	options := &mcpguard.Options{Tools: []string{"web"}}
	err := w.dial(options, "")
	w.denied(err, policy.UnknownTool)
	w.mentions(err.Error(), `["crm" "email" "payroll" "wiki"]`)

	options.AllowUnlisted = true
	session := w.connect(options).open("c")
	w.ok(w.call(session, "web", nil))
	w.ok(session.Tool("crm"))
	w.denied(w.call(session, "crm", map[string]any{"q": "secret"}), policy.UnknownTool)
	w.denied(w.turn(session, "crm")[0].Result.GetError(), policy.UnknownTool)
	w.reached("web{}")
}

func TestObserveOnlyWarnsAndTracks(t *testing.T) {
	var log strings.Builder
	w := newWorld(t, host.WithObserveOnly(slog.New(slog.NewTextHandler(&log, nil))))
	w.tool("shell", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return says(""), nil })
	session := w.connect(nil).open("c")
	w.ok(w.call(session, "crm", nil))
	w.ok(w.call(session, "web", nil))
	w.ok(w.turn(session, "shell")[0].Result.GetError())
	w.tainted(session, policy.Restricted)
	w.denied(w.call(nil, "web", nil), policy.UnknownSession)
	w.reached("crm{}", "web{}", "shell{}")
	w.mentions(log.String(), "OBSERVE-ONLY", "write_down", "unknown_tool")
}
