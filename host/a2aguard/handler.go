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
// The executor runs only once the guard has accepted the request's envelope,
// and each answer leaves with a receipt. The guard's store keeps the label of
// each context.
func NewHandler(guard *host.Guard, agent string, next a2asrv.RequestHandler) a2asrv.RequestHandler {
	return &handler{guard: guard, agent: agent, next: next}
}

// Session returns the session of the call that an executor is serving. It ends
// with that work. Outside a call it is nil, which denies everything.
func Session(ctx context.Context) *host.Session {
	session, _ := ctx.Value(sessionKey{}).(*host.Session)
	return session
}

type sessionKey struct{}

// handler does not embed next, so that a method which the SDK adds cannot pass unguarded.
type handler struct {
	guard *host.Guard
	agent string
	next  a2asrv.RequestHandler
}

func (h *handler) SendMessage(ctx context.Context, plain *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	call, request, err := h.acceptMessage(ctx, plain)
	if err != nil {
		return nil, err
	}
	defer call.closeWhenDone(ctx)
	result, err := h.next.SendMessage(call.attach(ctx), request)
	if err != nil {
		return nil, call.fail(ctx, err)
	}
	waited := request.Config == nil || !request.Config.ReturnImmediately
	event, err := call.seal(ctx, result, isTerminal(result) || waited && awaitsInput(result))
	result, _ = event.(a2a.SendMessageResult)
	return result, err
}

func (h *handler) SendStreamingMessage(ctx context.Context, plain *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		call, request, err := h.acceptMessage(ctx, plain)
		if err != nil {
			yield(nil, err)
			return
		}
		defer call.closeWhenDone(ctx)
		call.stream(ctx, h.next.SendStreamingMessage(call.attach(ctx), request), false, yield)
	}
}

func (h *handler) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	return answerTask(ctx, h, request, host.ReadHistory, h.next.GetTask)
}

func (h *handler) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	if request != nil {
		request = &a2a.CancelTaskRequest{Tenant: request.Tenant, ID: request.ID} // no envelope covers its metadata
	}
	return answerTask(ctx, h, request, host.WriteHistory, h.next.CancelTask)
}

func (h *handler) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		call, err := h.acceptTask(ctx, request, host.ReadHistory)
		if err != nil {
			yield(nil, err)
			return
		}
		defer call.close()
		call.stream(ctx, h.next.SubscribeToTask(call.attach(ctx), request), true, yield)
	}
}

func answerTask[Request any](ctx context.Context, h *handler, request Request, access host.Access, ask func(context.Context, Request) (*a2a.Task, error)) (*a2a.Task, error) {
	call, err := h.acceptTask(ctx, request, access)
	if err != nil {
		return nil, err
	}
	defer call.close()
	task, err := ask(call.attach(ctx), request)
	if err != nil {
		return nil, call.fail(ctx, err)
	}
	event, err := call.seal(ctx, task, true)
	task, _ = event.(*a2a.Task)
	return task, err
}

func (h *handler) GetExtendedAgentCard(ctx context.Context, request *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return h.next.GetExtendedAgentCard(ctx, request)
}

func (*handler) ListTasks(context.Context, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "highwater: a list of tasks would mix the labels of many contexts")
}

// errNoPush makes its error afresh because transports add details to it.
func errNoPush() error {
	return a2a.NewError(a2a.ErrPushNotificationNotSupported, "highwater: a push notification would carry no receipt")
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
