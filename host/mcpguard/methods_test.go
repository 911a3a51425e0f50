package mcpguard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

func TestAnyOtherMethodIsTheToolOfItsName(t *testing.T) {
	w := newWorld(t).connect(nil)
	session := w.open("c")
	complete := func(value string) error {
		_, err := w.server.Complete(w.as(session), &mcp.CompleteParams{
			Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "p"}, Argument: mcp.CompleteParamsArgument{Name: "a", Value: value},
		})
		return err
	}
	w.denied(complete("unlisted"), policy.UnknownTool)
	_, err := w.server.ListResources(w.as(session), nil)
	w.denied(err, policy.UnknownTool)
	w.denied(w.server.NotifyProgress(w.as(session), &mcp.ProgressNotificationParams{Message: "secret"}), policy.UnknownTool)

	type params struct{ mcp.ParamsBase }
	type result struct{ mcp.ResultBase }
	w.ok(mcp.AddSendingCustomMethod[*params, *result](w.client.Client, "acme/export"))
	_, err = mcp.CallCustomMethod[*params, *result](w.as(session), w.server.ClientSession, "acme/export", &params{})
	w.denied(err, policy.UnknownTool)

	p := fixture.Policy()
	p.Tools["completion/complete"] = p.Tools["web"]
	w.ok(w.guard.Configure(p))
	w.ok(complete("clean"))
	w.ok(session.Observe(policy.Internal))
	w.denied(complete("tainted"), policy.WriteDown)
	w.reached("complete clean")
}

func TestSubscriptionsAreRefused(t *testing.T) {
	for _, version := range []string{"", legacy} {
		w := newWorld(t)
		w.ok(w.dial(nil, version))
		w.denied(w.server.Subscribe(w.as(w.open("c")), &mcp.SubscribeParams{URI: "file:///secret"}), policy.NotAllowed)
		w.reached()
	}
}

func TestProgressArrivesBeforeItsResult(t *testing.T) {
	w := newWorld(t)
	w.tool("web", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for range 5 {
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken()})
		}
		return says(""), nil
	})
	var handled atomic.Int64
	options := &mcpguard.Options{Client: &mcp.ClientOptions{ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) {
		time.Sleep(time.Millisecond)
		handled.Add(1)
	}}}
	for _, server := range []*mcpguard.Server{w.connect(options).server, w.overHTTP(options).server} {
		for range 5 {
			must(server.CallTool(w.as(w.open("c")), &mcp.CallToolParams{Name: "web", Meta: mcp.Meta{"progressToken": 1}}))
			if got := handled.Swap(0); got != 5 {
				t.Fatalf("%d of 5 notifications came before the result", got)
			}
		}
	}
}

func TestListChangesStillArrive(t *testing.T) {
	w := newWorld(t)
	changed := make(chan struct{}, 16)
	w.ok(w.dial(&mcpguard.Options{Client: &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
	}}, legacy))
	w.tool("late", nil)
	<-changed
	w.denied(w.call(w.open("c"), "late", nil), policy.UnknownTool)
	w.ok(w.dial(&mcpguard.Options{AllowUnlisted: true, Client: &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
	}}, ""))
}

// answering has handlers that read data of a level before they answer.
//
//nolint:staticcheck // sampling is deprecated, and must be guarded while it lasts
func (w *world) answering(level *policy.Level) *mcpguard.Options {
	return &mcpguard.Options{Client: &mcp.ClientOptions{
		ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			w.note("asked")
			return &mcp.ElicitResult{Action: "accept"}, mcpguard.SessionFrom(ctx).Observe(*level)
		},
		CreateMessageHandler: func(ctx context.Context, _ *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			w.note("asked")
			return &mcp.CreateMessageResult{Role: "assistant", Content: &mcp.TextContent{Text: "hi"}}, mcpguard.SessionFrom(ctx).Observe(*level)
		},
	}}
}

func asking(t *testing.T, test func(*world)) {
	for _, question := range []mcp.InputRequest{
		&mcp.ElicitParams{Message: "Sure?"},
		&mcp.CreateMessageParams{MaxTokens: 1, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "?"}}}}, //nolint:staticcheck // as above
	} {
		t.Run(fmt.Sprintf("%T", question), func(t *testing.T) {
			w := newWorld(t)
			w.tool("web", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if req.Params.InputResponses == nil {
					return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": question}}, nil
				}
				w.note("answer")
				return says("done"), nil
			})
			test(w)
		})
	}
}

func TestAnswersToAServerAreJudgedBeforeTheyLeave(t *testing.T) {
	asking(t, func(w *world) {
		level := policy.Public
		w.connect(w.answering(&level))
		w.ok(w.call(w.open("clean"), "web", nil))
		w.reached("web{}", "asked", "web{}", "answer")
		level, w.arrived = policy.Confidential, nil
		w.denied(w.call(w.open("tainted"), "web", nil), policy.WriteDown)
		w.reached("web{}", "asked")
	})
}

func TestRequestsThatAServerStartsAreRefused(t *testing.T) {
	asking(t, func(w *world) {
		w.ok(w.dial(w.answering(new(policy.Public)), legacy))
		_, err := w.server.CallTool(w.as(w.open("c")), &mcp.CallToolParams{Name: "web"})
		w.mentions(fmt.Sprint(err), "belongs to no session")
		w.reached("web{}")
	})
}

func TestOneSessionAnswersAnOlderServer(t *testing.T) {
	asking(t, func(w *world) {
		level := policy.Public
		options := w.answering(&level)
		options.OneSession = true
		w.ok(w.dial(options, legacy))
		session := w.open("c")
		ask := func() string {
			_, err := w.server.CallTool(w.as(session), &mcp.CallToolParams{Name: "web"})
			return fmt.Sprint(err)
		}
		w.ok(w.call(session, "web", nil))
		w.reached("web{}", "asked", "web{}", "answer")

		w.arrived = nil
		w.tool("email", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return says(ask()), nil })
		w.mentions(textOf(w.turn(session, "email")[0].Result), "belongs to no session") // two are in flight
		level = policy.Confidential
		w.mentions(ask(), "was not answered")
		w.reached("email{}", "web{}", "web{}", "asked")
	})
}

func TestAnOlderServerIsNotToldWhyItGetsNoAnswer(t *testing.T) {
	for name, answer := range map[string]func(*host.Session) (string, error){
		"denied":    func(s *host.Session) (string, error) { return "a", s.Observe(policy.Confidential) },
		"failed":    func(*host.Session) (string, error) { return "", errors.New("CONFIDENTIAL") },
		"not valid": func(*host.Session) (string, error) { return "CONFIDENTIAL", nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.tool("web", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{RequestedSchema: json.RawMessage(`{"type": "object", "properties": {"x": {"type": "string", "enum": ["a"]}}}`)})
				return says(fmt.Sprint(err)), nil
			})
			w.ok(w.dial(&mcpguard.Options{OneSession: true, Client: &mcp.ClientOptions{
				ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					x, err := answer(mcpguard.SessionFrom(ctx))
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"x": x}}, err
				},
			}}, legacy))
			told := textOf(w.turn(w.open("c"), "web")[0].Result)
			if w.mentions(told, "was not answered"); strings.Contains(told, "CONFIDENTIAL") {
				t.Errorf("the server was told %q", told)
			}
		})
	}
}

//nolint:staticcheck // logging is deprecated, and must be dropped while it lasts
func TestLogMessagesAreDropped(t *testing.T) {
	w := newWorld(t)
	after := make(chan struct{})
	w.tool("crm", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_ = req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: "secret"})
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken()})
		<-after
		return says(""), nil
	})
	w.ok(w.dial(&mcpguard.Options{Client: &mcp.ClientOptions{
		LoggingMessageHandler:       func(context.Context, *mcp.LoggingMessageRequest) { w.note("log") },
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { close(after) },
	}}, legacy))
	w.ok(w.server.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}))
	must(w.server.CallTool(w.as(w.open("c")), &mcp.CallToolParams{Name: "crm", Meta: mcp.Meta{"progressToken": 1}}))
	w.reached("crm{}")
}
