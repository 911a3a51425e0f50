package a2aguard_test

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/sqlitestore"
	"highwater.example/highwater/policy"
)

// states returns those that a stream shows, and lets the agent go on after each that awaits authorization.
func (w *world) states(events iter.Seq2[a2a.Event, error], proceed bool) (shown string) {
	for event, err := range events {
		w.ok(err)
		var state a2a.TaskState
		switch e := event.(type) {
		case *a2a.Task:
			state = e.Status.State
		case *a2a.TaskStatusUpdateEvent:
			state = e.Status.State
		}
		if shown += strings.Replace(string(state), "TASK_STATE_", " ", 1); proceed && state == a2a.TaskStateAuthRequired {
			w.proceed <- struct{}{}
		}
	}
	return strings.TrimSpace(shown)
}

func (w *world) get(session *host.Session, id a2a.TaskID) (*a2a.Task, error) {
	return w.client.GetTask(w.Context(), session, &a2a.GetTaskRequest{ID: id, HistoryLength: new(0)})
}

// start returns a task that no request waits for.
func (w *world) start(text string) *a2a.Task {
	request := ask(text)
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	return w.task(w.open("a", policy.Public), request)
}

func (w *world) awaitEndOfSession() {
	for !errors.Is(w.serving.Load().Tool("web"), policy.UnknownSession) {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestAStreamGoesOnAfterAuthorization(t *testing.T) {
	onEachTransport(t, func(w *world) {
		session := w.open("a", policy.Public)
		events := w.client.SendStreamingMessage(w.Context(), session, ask("auth wait payroll"))
		w.equal(w.states(events, true), "SUBMITTED AUTH_REQUIRED COMPLETED")
		w.equal(session.Taint(), policy.Restricted)
	})
}

// scripted streams a task in each of its states, as the SDK's own handler never would.
type scripted struct {
	a2asrv.RequestHandler
	states []a2a.TaskState
}

func (s scripted) SendStreamingMessage(_ context.Context, r *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, state := range s.states {
			if !yield(&a2a.Task{ID: cmp.Or(r.Message.TaskID, "t"), ContextID: r.Message.ContextID, Status: a2a.TaskStatus{State: state}}, nil) {
				return
			}
		}
	}
}

func TestAStreamMayEndAwaitingAuthorizationButNotBeCutThere(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	w.agent = scripted{w.agent, []a2a.TaskState{a2a.TaskStateSubmitted, a2a.TaskStateAuthRequired}}
	w.serve(a2a.TransportProtocolJSONRPC)
	events := w.client.SendStreamingMessage(w.Context(), w.open("a", policy.Public), ask("hello"))
	w.equal(w.states(events, false), "SUBMITTED AUTH_REQUIRED")

	w.editResponse = func(body string) string { return strings.Join(strings.SplitAfter(body, "\n\n")[:2], "") }
	_, err := w.stream(w.open("a", policy.Public), "hello")
	w.withheld(err, policy.ReceiptMissing)
}

func TestAContinuedTaskMayBeginAsItWas(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	w.agent = scripted{w.agent, []a2a.TaskState{a2a.TaskStateInputRequired, a2a.TaskStateWorking, a2a.TaskStateInputRequired, a2a.TaskStateFailed}}
	w.serve(a2a.TransportProtocolJSONRPC)
	request, session := ask("more"), w.open("a", policy.Public)
	request.Message.TaskID = w.task(session, ask("ask")).ID
	w.equal(w.states(w.client.SendStreamingMessage(w.Context(), session, request), false), "INPUT_REQUIRED WORKING INPUT_REQUIRED")
}

func TestAFetchedTaskCarriesItsLabelAndTakesNone(t *testing.T) {
	onEachTransport(t, func(w *world) {
		high, low := w.task(w.open("a", policy.Public), ask("payroll")), w.task(w.open("a", policy.Public), ask("hello"))
		session := w.open("a", policy.Public)
		task, err := w.get(session, high.ID)
		w.ok(err)
		w.equal(task.Artifacts[0].Parts[0].Text(), secret)
		w.equal(session.Taint(), policy.Restricted)
		_, err = w.get(w.open("c", policy.Public), high.ID)
		w.withheld(err, policy.Ceiling)

		for _, reader := range []*host.Session{session, w.open("c", policy.Public)} {
			_, err = w.get(reader, low.ID)
			w.ok(err)
		}
		_, err = w.get(session, "no-such-task")
		w.is(err, a2a.ErrTaskNotFound)
	})
}

func TestAnEnvelopeIsForOneTask(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	first, second := w.task(w.open("a", policy.Public), ask("ask")), w.task(w.open("a", policy.Public), ask("ask"))
	for _, edit := range []func(string) string{replace(string(first.ID), string(second.ID)), replace("GetTask", "CancelTask")} {
		w.editRequest = edit
		_, err := w.get(w.open("a", policy.Public), first.ID)
		w.withheld(err, policy.EnvelopeDigest)
	}
}

func TestASubscriberRisesWithATaskThatNobodyWaitsFor(t *testing.T) {
	onEachTransport(t, func(w *world) {
		session, id := w.open("a", policy.Public), w.start("auth wait payroll").ID
		events := w.client.SubscribeToTask(w.Context(), session, &a2a.SubscribeToTaskRequest{ID: id})
		shown, err := artifacts(session, func(yield func(a2a.Event, error) bool) {
			for event, err := range events {
				if _, first := event.(*a2a.Task); first {
					w.equal(session.Taint(), policy.Public)
					w.proceed <- struct{}{}
				}
				yield(event, err)
			}
		})
		w.ok(err)
		w.equal(shown, secret+"@RESTRICTED")
		w.awaitEndOfSession()
	})
}

func TestATaskOutlivesItsStream(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	var id a2a.TaskID
	for event, err := range w.client.SendStreamingMessage(w.Context(), w.open("a", policy.Public), ask("wait payroll")) {
		w.ok(err)
		id = event.TaskInfo().TaskID
		break
	}
	w.proceed <- struct{}{}
	w.awaitEndOfSession()
	task, err := w.get(w.open("a", policy.Public), id)
	w.ok(err)
	w.equal(task.Artifacts[0].Parts[0].Text(), secret)
}

func TestACancellationIsAWrite(t *testing.T) {
	onEachTransport(t, func(w *world) {
		id := w.task(w.open("a", policy.Public), ask("ask")).ID
		task, err := w.client.CancelTask(w.Context(), w.open("a", policy.Confidential), &a2a.CancelTaskRequest{ID: id, Metadata: map[string]any{"why": "late"}})
		w.ok(err)
		w.equal(task.Status.State, a2a.TaskStateCanceled)
		_, err = w.get(w.open("c", policy.Public), id)
		w.withheld(err, policy.Ceiling)
	})
}

func TestCallsInOneContextShareItsLabel(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	running, request := w.start("wait blog"), ask("payroll")
	first := w.serving.Load()
	w.ok(first.Output("blog"))
	request.Message.ContextID = running.ContextID
	w.task(w.open("a", policy.Public), request)
	w.is(first.Output("blog"), policy.WriteDown)
}

func TestAStoreKeepsWholeLabelsAcrossARestart(t *testing.T) {
	store, err := sqlitestore.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	w := newWorld(t, a2a.TransportProtocolJSONRPC, host.WithStore(store))
	open := func(label *policy.Label, scope ...string) *host.Session {
		session, err := w.caller.Open(host.Conversation{Agent: "a", User: "user", ID: a2a.NewContextID(), Label: label, Scope: (*host.Scope)(&scope)})
		w.ok(err)
		return session
	}
	first := w.task(open(&policy.Label{Level: policy.Internal, Compartments: []string{"customer:42"}, Untrusted: true}, "customer:*"), ask("leak ask"))

	w.serve(a2a.TransportProtocolJSONRPC, host.WithStore(store))
	for _, request := range continuations(first.TaskInfo()) {
		w.withheld(w.failure(open(nil, "customer:7"), request), policy.Scope)
		session := open(nil, "customer:42")
		w.equal(w.task(session, request).ContextID, first.ContextID)
		label := session.Label()
		w.equal(label.Level == policy.Restricted && label.Untrusted && strings.Join(label.Compartments, " ") == "customer:42", true)
	}
}
