package a2aguard_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/a2aguard"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

const secret = "salary-9000"

// world is two hosts. The callee's serves "b"; the caller's runs "a" and, with
// an INTERNAL ceiling, "c".
type world struct {
	testing.TB
	caller, callee *host.Guard
	agent          a2asrv.RequestHandler // it keeps its tasks when the callee restarts
	server         *httptest.Server
	card           *a2a.AgentCard
	client         *a2aguard.Client
	ahead          atomic.Int64 // of the callee's clock
	runs, requests atomic.Int32
	proceed        chan struct{}
	serving        atomic.Pointer[host.Session] // the latest
	lastRequest    []byte
	// If set, these rewrite bodies on the way.
	editRequest, editResponse func(string) string
}

func newWorld(t testing.TB, transport a2a.TransportProtocol, callee ...host.Option) *world {
	w := &world{TB: t, proceed: make(chan struct{})}
	w.caller = w.guard("caller", fixture.Clock)
	w.agent = w.unguarded()
	w.serve(transport, callee...)
	t.Cleanup(func() { close(w.proceed) })
	return w
}

func rules(withoutReceipt string) policy.Policy {
	p, callers := fixture.Policy(), policy.Remote{Hosts: []string{fixture.PublicKey("caller")}}
	callees := policy.Remote{Hosts: []string{fixture.PublicKey("callee")}, WithoutReceipt: withoutReceipt}
	p.Remote = map[string]policy.Remote{"a": callers, "c": callers, "b": callees, "d": callees}
	return p
}

func (w *world) guard(key string, clock func() time.Time, options ...host.Option) *host.Guard {
	guard, err := host.New(append(options, host.WithHostKey(fixture.Key(key)), host.WithClock(clock))...)
	w.ok(err)
	w.Cleanup(func() { w.ok(guard.Close()) })
	w.ok(guard.Configure(rules("")))
	for id, ceiling := range map[string]policy.Level{"a": policy.Restricted, "b": policy.Restricted, "c": policy.Internal, "d": policy.Restricted} {
		w.ok(guard.Register(fixture.Agent(id, ceiling)))
	}
	return guard
}

func (w *world) unguarded() a2asrv.RequestHandler {
	return a2asrv.NewHandler(a2asrv.AgentExecutorFunc(w.execute), a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
}

// serve starts a worker of the callee's, and dials it.
func (w *world) serve(transport a2a.TransportProtocol, options ...host.Option) {
	w.callee = w.guard("callee", func() time.Time { return fixture.Now.Add(time.Duration(w.ahead.Load())) }, options...)
	handler := a2aguard.NewHandler(w.callee, "b", w.agent)
	routes := a2asrv.NewJSONRPCHandler(handler)
	if transport == a2a.TransportProtocolHTTPJSON {
		routes = a2asrv.NewRESTHandler(handler)
	}
	w.server = httptest.NewServer(routes)
	w.Cleanup(w.server.Close)
	w.card = &a2a.AgentCard{
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(w.server.URL, transport)},
		Capabilities:        a2a.AgentCapabilities{Streaming: true, Extensions: []a2a.AgentExtension{a2aguard.Extension()}},
	}
	w.client = w.dial("b")
}

func (w *world) dial(agent string, opts ...a2aclient.FactoryOption) *a2aguard.Client {
	through := &http.Client{Transport: w}
	client, err := a2aguard.NewClient(w.Context(), agent, w.card, append(opts, a2aclient.WithJSONRPCTransport(through), a2aclient.WithRESTTransport(through))...)
	w.ok(err)
	w.Cleanup(func() { w.ok(client.Destroy()) })
	return client
}

// execute does what each word of the message says, as a task.
func (w *world) execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	w.runs.Add(1)
	session := a2aguard.Session(ctx)
	w.serving.Store(session)
	return func(yield func(a2a.Event, error) bool) {
		say := func(text string) bool { return yield(a2a.NewArtifactEvent(call, a2a.NewTextPart(text)), nil) }
		words, state := strings.Fields(call.Message.Parts[0].Text()), a2a.TaskStateCompleted
		switch words[0] {
		case "throw":
			yield(nil, errors.Join(session.Tool("payroll"), fmt.Errorf("%s: %w", secret, a2a.ErrInvalidParams)))
			return
		case "reply":
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(fmt.Sprint(call.Message.Metadata))), nil)
			return
		}
		if call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
			return
		}
		for _, word := range words {
			switch word {
			case "payroll":
				if session.Tool("payroll") == nil {
					say(secret)
				}
			case "leak":
				_ = session.Observe(policy.Restricted) // a careless agent goes on
				say(secret)
			case "blog":
				say(fmt.Sprint(session.Output("blog")))
			case "wait":
				<-w.proceed
			case "auth":
				yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateAuthRequired, nil), nil)
			case "ask":
				state = a2a.TaskStateInputRequired
			default:
				say(word)
			}
		}
		yield(a2a.NewStatusUpdateEvent(call, state, nil), nil)
	}
}

// RoundTrip is the path between the hosts.
func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	w.requests.Add(1)
	if request.Body == nil {
		return w.server.Client().Transport.RoundTrip(request)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	if w.lastRequest = body; w.editRequest != nil {
		body = []byte(w.editRequest(string(body)))
	}
	request = request.Clone(request.Context())
	request.Body, request.GetBody, request.ContentLength = io.NopCloser(bytes.NewReader(body)), nil, int64(len(body))
	response, err := w.server.Client().Transport.RoundTrip(request)
	if err != nil || w.editResponse == nil {
		return response, err
	}
	body, err = io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	response.Body = io.NopCloser(strings.NewReader(w.editResponse(string(body))))
	return response, err
}

func (w *world) open(agent string, taint policy.Level) *host.Session {
	session, err := w.caller.Open(host.Conversation{Agent: agent, User: "user", ID: a2a.NewContextID(), Taint: taint})
	w.ok(err)
	return session
}

func ask(text string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))}
}

func (w *world) task(session *host.Session, request *a2a.SendMessageRequest) *a2a.Task {
	w.Helper()
	result, err := w.client.SendMessage(w.Context(), session, request)
	w.ok(err)
	return result.(*a2a.Task)
}

// failure returns the error of a call that must show nothing else.
func (w *world) failure(session *host.Session, request *a2a.SendMessageRequest) error {
	w.Helper()
	result, err := w.client.SendMessage(w.Context(), session, request)
	if result != nil || err == nil {
		w.Fatalf("got %+v, %v", result, err)
	}
	return err
}

// stream returns each artifact's text with the caller's taint when it was shown.
func (w *world) stream(session *host.Session, text string) (string, error) {
	return artifacts(session, w.client.SendStreamingMessage(w.Context(), session, ask(text)))
}

func artifacts(session *host.Session, events iter.Seq2[a2a.Event, error]) (string, error) {
	var shown []string
	for event, err := range events {
		if err != nil {
			return strings.Join(shown, " "), err
		}
		if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
			shown = append(shown, update.Artifact.Parts[0].Text()+"@"+session.Taint().String())
		}
	}
	return strings.Join(shown, " "), nil
}

func (w *world) ok(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	if w.Helper(); got != want {
		w.Fatalf("got %v, want %v", got, want)
	}
}

func (w *world) is(err, want error) {
	if w.Helper(); !errors.Is(err, want) {
		w.Fatalf("got %v, want %v", err, want)
	}
}

// withheld checks the code of a denial, or the remote code if it has one.
func (w *world) withheld(err error, code policy.Code) {
	w.Helper()
	denial, ok := errors.AsType[*host.Denial](err)
	if !ok || denial.Code != code && denial.RemoteCode != code || strings.Contains(err.Error(), secret) {
		w.Fatalf("got %v, want only %s", err, code)
	}
}

func replace(from, to string) func(string) string {
	return func(body string) string { return strings.ReplaceAll(body, from, to) }
}

func onEachTransport(t *testing.T, test func(*world)) {
	for _, transport := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON} {
		t.Run(string(transport), func(t *testing.T) { test(newWorld(t, transport)) })
	}
}
