package mcpguard_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

const legacy = "2025-11-25"

var impl = &mcp.Implementation{Name: "test", Version: "1"}

// world is a guarded client and a real server, which notes what reaches it.
type world struct {
	*testing.T
	guard  *host.Guard
	mcp    *mcp.Server
	client *mcpguard.Client
	server *mcpguard.Server

	mu      sync.Mutex
	arrived []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T, options ...host.Option) *world {
	w := &world{T: t, guard: must(host.New(append(options, host.WithClock(fixture.Clock))...))}
	t.Cleanup(func() { _ = w.guard.Close() })
	w.ok(w.guard.Configure(fixture.Policy()))
	for id, ceiling := range map[string]policy.Level{"a": policy.Restricted, "b": policy.Restricted, "c": policy.Restricted, "d": policy.Public} {
		w.ok(w.guard.Register(fixture.Agent(id, ceiling)))
	}
	w.mcp = mcp.NewServer(impl, &mcp.ServerOptions{
		CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			w.note("complete " + req.Params.Argument.Value)
			return &mcp.CompleteResult{}, nil
		},
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { w.note("subscribe"); return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	for name := range fixture.Policy().Tools {
		w.tool(name, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return says(name + " result"), nil
		})
	}
	return w
}

// configure puts the fixture's policy in force, after an edit.
func (w *world) configure(edit func(*policy.Policy)) *world {
	p := fixture.Policy()
	edit(&p)
	w.ok(w.guard.Configure(p))
	return w
}

func says(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func (w *world) tool(name string, handler mcp.ToolHandler) {
	w.mcp.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			w.note(name + string(req.Params.Arguments))
			return handler(ctx, req)
		})
}

func (w *world) note(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrived = append(w.arrived, event)
}

// owning gives a server all the tools that tests use, unless options say which are its own.
func owning(options *mcpguard.Options) *mcpguard.Options {
	o := *cmp.Or(options, &mcpguard.Options{})
	if o.Prefix == "" && o.Tools == nil {
		o.Tools = append(slices.Collect(maps.Keys(fixture.Policy().Tools)), "shell", "completion/complete", "resources/list", "late")
	}
	return &o
}

func (w *world) dial(options *mcpguard.Options, version string) (err error) {
	near, far := mcp.NewInMemoryTransports()
	serving := must(w.mcp.Connect(w.Context(), far, nil))
	w.Cleanup(func() { _ = serving.Close() })
	w.client = must(mcpguard.NewClient(w.guard, impl, owning(options)))
	if w.server, err = w.client.Connect(w.Context(), near, &mcp.ClientSessionOptions{ProtocolVersion: version}); err == nil {
		server := w.server
		w.Cleanup(func() { _ = server.Close() })
	}
	return err
}

func (w *world) connect(options *mcpguard.Options) *world {
	w.ok(w.dial(options, ""))
	return w
}

func (w *world) overHTTP(options *mcpguard.Options) *world {
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return w.mcp }, &mcp.StreamableHTTPOptions{Stateless: true}))
	w.Cleanup(web.Close)
	w.server = must(must(mcpguard.NewClient(w.guard, impl, owning(options))).Connect(w.Context(), &mcp.StreamableClientTransport{Endpoint: web.URL}, nil))
	return w
}

func (w *world) open(conversation string) *host.Session {
	return must(w.guard.Open(host.Conversation{Agent: "a", User: "alice", ID: conversation}))
}

func (w *world) as(session *host.Session) context.Context {
	return mcpguard.WithSession(w.Context(), session)
}

// call returns the guard's verdict on a tool call.
func (w *world) call(session *host.Session, tool string, arguments any) error {
	w.Helper()
	result, err := w.server.CallTool(w.as(session), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	w.ok(err)
	return result.GetError()
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) denied(err error, code policy.Code) {
	w.Helper()
	if !errors.Is(err, code) {
		w.Errorf("got %v, want %s", err, code)
	}
}

func (w *world) tainted(session *host.Session, want policy.Level) {
	w.Helper()
	if got := session.Taint(); got != want {
		w.Errorf("the taint is %s, want %s", got, want)
	}
}

// reached checks all that has arrived at the server, in any order.
func (w *world) reached(want ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(slices.Sorted(slices.Values(w.arrived)), slices.Sorted(slices.Values(want))) {
		w.Errorf("the server got %q, want %q", w.arrived, want)
	}
}

func (w *world) mentions(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q lacks %q", text, part)
		}
	}
}

func textOf(result *mcp.CallToolResult) string { return result.Content[0].(*mcp.TextContent).Text }
