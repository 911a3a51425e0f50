package a2aguard_test

import (
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"highwater.example/highwater/host/a2aguard"
	"highwater.example/highwater/policy"
)

func TestBadEnvelopesAreRefusedBeforeTheAgentRuns(t *testing.T) {
	onEachTransport(t, func(w *world) {
		refused := func(code policy.Code) {
			w.Helper()
			w.withheld(w.failure(w.open("a", policy.Public), ask("hello")), code)
			_, err := w.stream(w.open("a", policy.Public), "hello")
			w.withheld(err, code)
		}
		for _, edit := range [][2]string{
			{"hello", "payroll"},
			{`"metadata":{`, `"metadata":{"note":"",`},
			{`"message":{`, `"metadata":{"note":""},"message":{`},
			{`"message":{`, `"configuration":{"acceptedOutputModes":["note"]},"message":{`},
			{`"message":{`, `"message":{"contextId":"other",`},
		} {
			w.editRequest = replace(edit[0], edit[1])
			refused(policy.EnvelopeDigest)
		}
		w.editRequest = stripTokens
		refused(policy.ReceiptMissing) // only an authentic envelope gets a receipt
		w.editRequest, w.client = nil, w.dial("d")
		refused(policy.EnvelopeMisaddressed)
		w.client = w.dial("b")
		w.ahead.Store(int64(2 * time.Minute))
		refused(policy.EnvelopeExpired)
		w.equal(w.runs.Load(), int32(0))
	})
}

func TestAReplayIsRefused(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	w.task(w.open("a", policy.Public), ask("hello"))
	first := string(w.lastRequest)
	w.editRequest = func(string) string { return first }
	var answer string
	w.editResponse = func(body string) string { answer = body; return body }
	w.withheld(w.failure(w.open("a", policy.Public), ask("hello")), policy.ReceiptInvalid)
	w.equal(strings.Contains(answer, "highwater: envelope_replayed"), true)
	w.equal(w.runs.Load(), int32(1))
}

func TestNoTaskLeavesWithoutAnEnvelopeAndAReceipt(t *testing.T) {
	onEachTransport(t, func(w *world) {
		ctx, id := w.Context(), w.task(w.open("a", policy.Public), ask("payroll ask")).ID
		plain, err := a2aclient.NewFromCard(ctx, w.card)
		w.ok(err)
		_, err = plain.SendMessage(ctx, ask("hello"))
		w.is(err, a2a.ErrExtensionSupportRequired)
		_, err = plain.GetTask(ctx, &a2a.GetTaskRequest{ID: id})
		w.is(err, a2a.ErrExtensionSupportRequired)
		_, err = plain.ListTasks(ctx, &a2a.ListTasksRequest{})
		w.is(err, a2a.ErrUnsupportedOperation)
		_, err = plain.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
		w.is(err, a2a.ErrExtensionSupportRequired)
		for _, err = range plain.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}) {
			w.is(err, a2a.ErrExtensionSupportRequired)
		}
		push := &a2a.PushConfig{TaskID: id, ID: "p", URL: w.server.URL}
		_, err = plain.CreateTaskPushConfig(ctx, push)
		w.is(err, a2a.ErrPushNotificationNotSupported)
		_, err = plain.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: id, ID: "p"})
		w.is(err, a2a.ErrPushNotificationNotSupported)
		_, err = plain.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: id})
		w.is(err, a2a.ErrPushNotificationNotSupported)
		w.is(plain.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: "p"}), a2a.ErrPushNotificationNotSupported)

		request := ask("hello")
		request.Config = &a2a.SendMessageConfig{PushConfig: push}
		w.equal(w.failure(w.open("a", policy.Public), request).Error(), "highwater: a push notification would carry no receipt")
		w.equal(w.runs.Load(), int32(1))
	})
}

// continuations are the ways in which a message can reach a task's history.
func continuations(task a2a.TaskInfo) []*a2a.SendMessageRequest {
	byContext, byReference, byTask := ask("hello"), ask("hello"), ask("hello")
	byContext.Message.ContextID = task.ContextID
	byReference.Message.ReferenceTasks = []a2a.TaskID{task.TaskID}
	byTask.Message.TaskID = task.TaskID
	return []*a2a.SendMessageRequest{byContext, byReference, byTask}
}

func TestContinuingInheritsTheTaintOfHistory(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	for text, want := range map[string]policy.Level{"payroll ask": policy.Restricted, "ask": policy.Public} {
		first := w.task(w.open("a", policy.Public), ask(text))
		for _, request := range continuations(first.TaskInfo()) {
			if want == policy.Restricted {
				w.withheld(w.failure(w.open("c", policy.Public), request), policy.Ceiling)
			}
			session := w.open("a", policy.Public)
			w.equal(w.task(session, request).ContextID, first.ContextID)
			w.equal(session.Taint(), want)
		}
	}
}

func TestHistoryOfUnknownTaintIsRefused(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	high, low := w.task(w.open("a", policy.Public), ask("payroll")), w.task(w.open("a", policy.Public), ask("hello"))
	mixed := ask("hello")
	mixed.Message.ContextID, mixed.Message.ReferenceTasks = low.ContextID, []a2a.TaskID{high.ID}
	w.is(w.failure(w.open("a", policy.Public), mixed), a2a.ErrInvalidParams)

	w.serve(a2a.TransportProtocolJSONRPC) // a restart with no store
	for _, request := range continuations(high.TaskInfo()) {
		w.is(w.failure(w.open("a", policy.Public), request), a2a.ErrInvalidParams)
	}
	w.equal(w.runs.Load(), int32(2))
}

func TestOutsideACallTheSessionDenies(t *testing.T) {
	if a2aguard.Session(t.Context()).Tool("web") == nil {
		t.Fatal("allowed")
	}
}
