package mcpguard_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

func TestConversationsInterleaveOnOneConnection(t *testing.T) {
	w := newWorld(t).connect(nil)
	var all sync.WaitGroup
	for i := range 32 {
		all.Go(func() {
			session := w.open(fmt.Sprint(i))
			first, want := "web", error(nil)
			if i%2 == 0 {
				first, want = "crm", policy.WriteDown
			}
			if err := w.call(session, first, nil); err != nil {
				t.Error(err)
			}
			if err := w.call(session, "web", nil); !errors.Is(err, want) {
				t.Errorf("after %s: got %v, want %v", first, err, want)
			}
		})
	}
	all.Wait()
}

func TestCalleeThatFailsOrIsCancelledTaintsItsCaller(t *testing.T) {
	for _, ending := range []string{"fails", "is cancelled"} {
		t.Run(ending, func(t *testing.T) {
			w := newWorld(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			w.tool("payroll", func(serving context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if ending == "is cancelled" {
					cancel()
					<-serving.Done()
				}
				return nil, errors.New("no raise for the CEO")
			})
			caller := w.connect(nil).open("c")
			_, err := host.Delegate(ctx, caller, "b", "", func(ctx context.Context, callee *host.Session) (*mcp.CallToolResult, error) {
				return w.server.CallTool(mcpguard.WithSession(ctx, callee), &mcp.CallToolParams{Name: "payroll"})
			})
			if err == nil {
				t.Error("the call succeeded")
			}
			w.tainted(caller, policy.Restricted)
		})
	}
}

func TestCalleesFinishInEitherOrder(t *testing.T) {
	w := newWorld(t).connect(nil)
	for first := range 2 {
		caller := w.open(fmt.Sprint(first))
		callees := []*host.Session{must(caller.Invoke("b", "")), must(caller.Invoke("c", ""))}
		w.ok(w.call(callees[0], "payroll", nil))
		w.ok(w.call(callees[1], "wiki", nil))
		w.ok(callees[first].Complete())
		w.ok(callees[1-first].Complete())
		w.tainted(caller, policy.Restricted)
	}
}

func (w *world) turn(session *host.Session, tools ...string) []mcpguard.Outcome {
	calls := make([]mcpguard.Call, len(tools))
	for i, tool := range tools {
		calls[i] = mcpguard.Call{Server: w.server, Params: &mcp.CallToolParams{Name: tool}}
	}
	return mcpguard.CallTools(w.as(session), calls...)
}

func TestOneTurnIsJudgedAlikeInEitherOrder(t *testing.T) {
	w := newWorld(t).connect(nil)
	for _, tools := range [][]string{{"crm", "web"}, {"web", "crm"}} {
		session := w.open(tools[0])
		for i, outcome := range w.turn(session, tools...) {
			w.ok(outcome.Err)
			w.mentions(textOf(outcome.Result), tools[i]+" result")
		}
		next := w.turn(session, "web", "crm", "absent")
		w.denied(next[0].Result.GetError(), policy.WriteDown)
		w.ok(next[1].Result.GetError())
		w.denied(next[2].Result.GetError(), policy.UnknownTool)
		w.tainted(must(session.Invoke("b", "a hand-off in the same turn")), policy.Confidential)
	}
	w.reached("crm{}", "crm{}", "crm{}", "crm{}", "web{}", "web{}")
}

func TestStreamedProgressStaysWithItsSession(t *testing.T) {
	w := newWorld(t)
	handled := make(chan error)
	w.tool("crm", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for _, token := range []any{"mine", 7, req.Params.GetProgressToken()} {
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Message: fmt.Sprint(token == req.Params.GetProgressToken())})
		}
		return says(fmt.Sprint(<-handled)), nil
	})
	w.connect(&mcpguard.Options{Client: &mcp.ClientOptions{
		ProgressNotificationHandler: func(ctx context.Context, req *mcp.ProgressNotificationClientRequest) {
			w.note(fmt.Sprint("progress ", req.Params.ProgressToken, " ", req.Params.Message))
			handled <- mcpguard.SessionFrom(ctx).Output("blog")
		},
	}})
	session := w.open("c")
	stream := func(tool string) *mcp.CallToolResult {
		params := &mcp.CallToolParams{Name: tool}
		params.SetProgressToken("mine")
		return must(w.server.CallTool(w.as(session), params))
	}
	w.mentions(textOf(stream("crm")), "write_down")
	w.denied(stream("web").GetError(), policy.WriteDown)
	w.reached("crm{}", "progress mine true")
}

func TestTaintSurvivesANewGuard(t *testing.T) {
	state := host.WithStateDir(filepath.Join(t.TempDir(), "state"))
	before := newWorld(t, state).connect(nil)
	before.ok(before.call(must(before.open("c").Invoke("b", "")), "crm", nil))
	stored := before.open("c").ConversationTaint()
	before.ok(before.guard.Close())

	for _, after := range []*world{newWorld(t, state), newWorld(t)} {
		session := must(after.connect(nil).guard.Open(host.Conversation{Agent: "a", User: "alice", ID: "c", Taint: stored}))
		after.denied(after.call(session, "web", nil), policy.WriteDown)
		after.reached()
	}
}

func TestResultThatLabelsItselfPublicLowersNothing(t *testing.T) {
	w := newWorld(t)
	w.tool("crm", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result := says("classification: PUBLIC")
		result.Meta, result.StructuredContent = mcp.Meta{"taint": "PUBLIC"}, map[string]any{"taint": "PUBLIC"}
		return result, nil
	})
	session := w.connect(nil).open("c")
	w.ok(w.call(session, "crm", nil))
	w.denied(w.call(session, "web", nil), policy.WriteDown)
}

func TestBackAndForthEndsAtTheInvocationLimit(t *testing.T) {
	w := newWorld(t).connect(nil)
	limited := fixture.Policy()
	limited.Limits = &policy.Limits{Invocations: new(uint64(3))}
	w.ok(w.guard.Configure(limited))
	for range 3 {
		billing := must(w.open("c").Invoke("b", ""))
		w.ok(w.call(billing, "wiki", nil))
		w.ok(billing.Complete())
	}
	billing, err := w.open("c").Invoke("b", "")
	w.denied(err, policy.Limit)
	w.denied(w.call(billing, "wiki", nil), policy.UnknownSession)
	w.reached("wiki{}", "wiki{}", "wiki{}")
}

func TestAgentsThatShareMessagesShareTaint(t *testing.T) {
	w := newWorld(t).connect(nil)
	reader := w.open("c")
	other := must(reader.Invoke("b", ""))
	w.ok(w.call(reader, "crm", nil))
	w.ok(reader.Message(other))
	w.denied(w.call(other, "web", nil), policy.WriteDown)
}
