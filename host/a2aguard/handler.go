package a2aguard

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/host"
)

// NewHandler guards next, the handler of the agent whose certificate has the
// id agent. Give transports the result, and never next itself. The guard needs
// [host.WithHostKey].
//
// A message reaches next only once the guard has accepted its envelope, and
// each answer leaves with a receipt. Every other way to a task is refused.
func NewHandler(guard *host.Guard, agent string, next a2asrv.RequestHandler) a2asrv.RequestHandler {
	return &handler{guard: guard, agent: agent, next: next}
}

// Session returns the session of the call that an executor is serving. It ends
// with the call. Outside a call it is nil, which denies everything.
func Session(ctx context.Context) *host.Session {
	session, _ := ctx.Value(sessionKey{}).(*host.Session)
	return session
}

type sessionKey struct{}

// handler does not embed next, so that a method which the SDK adds cannot pass unguarded.
type handler struct {
	guard   *host.Guard
	agent   string
	next    a2asrv.RequestHandler
	threads threads
}

func (h *handler) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	call, err := h.accept(ctx, request)
	if err != nil {
		return nil, err
	}
	defer call.close()
	result, err := h.next.SendMessage(call.attach(ctx), call.request)
	if err != nil {
		return nil, call.fail(ctx, err)
	}
	event, err := call.seal(ctx, result, true)
	result, _ = event.(a2a.SendMessageResult)
	return result, err
}

func (h *handler) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		call, err := h.accept(ctx, request)
		if err != nil {
			yield(nil, err)
			return
		}
		defer call.close()
		for event, err := range h.next.SendStreamingMessage(call.attach(ctx), call.request) {
			if err != nil {
				yield(nil, call.fail(ctx, err))
				return
			}
			last := endsCall(event)
			if event, err = call.seal(ctx, event, last); !yield(event, err) || last || err != nil {
				return
			}
		}
		yield(nil, call.fail(ctx, a2a.NewError(a2a.ErrInvalidAgentResponse, "highwater: the agent stopped with its task unfinished")))
	}
}

func (h *handler) GetExtendedAgentCard(ctx context.Context, request *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return h.next.GetExtendedAgentCard(ctx, request)
}

// Errors are made afresh because transports add details to them.
func errUnsupported() error {
	return a2a.NewError(a2a.ErrUnsupportedOperation, "highwater: a task's results go only to the call that waits for them")
}

func errNoPush() error {
	return a2a.NewError(a2a.ErrPushNotificationNotSupported, "highwater: a push notification would carry no receipt")
}

func (*handler) GetTask(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error) {
	return nil, errUnsupported()
}

func (*handler) ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return nil, errUnsupported()
}

func (*handler) CancelTask(context.Context, *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return nil, errUnsupported()
}

func (*handler) SubscribeToTask(context.Context, *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) { yield(nil, errUnsupported()) }
}

func (*handler) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, errNoPush()
}

func (*handler) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, errNoPush()
}

func (*handler) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, errNoPush()
}

func (*handler) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return errNoPush()
}
