package a2aguard

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/host"
)

// How long a task may go on once no request waits for it, and how often it is looked at.
const (
	unattendedTime      = time.Hour
	firstLook, lastLook = 100 * time.Millisecond, 5 * time.Second
)

// inbound is one accepted call.
type inbound struct {
	incoming          *host.Incoming
	next              a2asrv.RequestHandler
	tenant, contextID string
	// before is the status of the task that the request names, as the call found it.
	before *a2a.TaskStatus
	// task and status are the latest that the caller was told of.
	task   a2a.TaskID
	status *a2a.TaskStatus
	ended  bool
}

func (in *inbound) attach(ctx context.Context) context.Context {
	if extensions, ok := a2asrv.ExtensionsFrom(ctx); ok {
		extensions.Activate(new(Extension()))
	}
	return context.WithValue(ctx, sessionKey{}, in.incoming.Session)
}

// lookUp returns nil, and no error, for a task that is not there.
func (in *inbound) lookUp(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	task, err := in.next.GetTask(ctx, &a2a.GetTaskRequest{Tenant: in.tenant, ID: id, HistoryLength: new(0)})
	if errors.Is(err, a2a.ErrTaskNotFound) {
		return nil, nil
	}
	return task, err
}

// stream seals each event, and ends with one whose receipt is final.
func (in *inbound) stream(ctx context.Context, events iter.Seq2[a2a.Event, error], subscribed bool, yield func(a2a.Event, error) bool) {
	// A continued task may begin with itself as it was, still awaiting input.
	mayBeStale := in.before != nil
	for event, err := range events {
		if err != nil {
			yield(nil, in.fail(ctx, err))
			return
		}
		_, isTask := event.(*a2a.Task)
		goesOn := subscribed || mayBeStale && isTask
		mayBeStale = false
		if !yield(in.seal(ctx, event, isTerminal(event) || awaitsInput(event) && !goesOn)) || in.ended {
			return
		}
	}
	status := in.lastStatus(ctx)
	if status == nil {
		yield(nil, in.fail(ctx, a2a.NewError(a2a.ErrInvalidAgentResponse, "highwater: the agent stopped with its task unfinished")))
		return
	}
	yield(in.seal(ctx, &a2a.TaskStatusUpdateEvent{TaskID: in.task, ContextID: in.contextID, Status: *status}, true))
}

// lastStatus returns the status with which a stream may end, or nil.
func (in *inbound) lastStatus(ctx context.Context) *a2a.TaskStatus {
	if in.task != "" {
		if task, _ := in.lookUp(ctx, in.task); task != nil && isTerminal(task) {
			return &task.Status
		}
	}
	if isInterrupted(in.status) {
		return in.status
	}
	return nil
}

// seal returns a copy of the event with its receipt, or an error that ends the call.
func (in *inbound) seal(ctx context.Context, event a2a.Event, last bool) (a2a.Event, error) {
	part, err := openEvent(event)
	if err != nil {
		return nil, in.fail(ctx, a2a.NewError(a2a.ErrInvalidAgentResponse, "highwater: the agent's answer cannot be sent: "+err.Error()))
	}
	receipt, err := in.answer(part.payload, last)
	if err != nil {
		return nil, err
	}
	in.task = event.TaskInfo().TaskID
	if status := statusOf(part.value); status != nil {
		in.status = status
	}
	part.value.SetMeta(uri, receipt)
	return part.value, nil
}

// fail returns the error to send for err, which ends the call.
func (in *inbound) fail(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err() // the caller has gone, and the task has not
	}
	covered := bare(err)
	receipt, err := in.answer(errorPayload(covered), true)
	if err != nil {
		return err
	}
	return withReceipt(covered, receipt)
}

func (in *inbound) answer(payload []byte, last bool) (string, error) {
	answer := in.incoming.AnswerPart
	if last {
		answer = in.incoming.Answer
	}
	receipt, err := answer(payload)
	if in.ended = last || err != nil; err != nil {
		return "", refusal(err)
	}
	return receipt, nil
}

func (in *inbound) close() { _ = in.incoming.Close() }

// closeWhenDone keeps the session while the caller knows of a task whose
// executor may still be at work. One that cannot be watched loses it.
func (in *inbound) closeWhenDone(ctx context.Context) {
	if in.ended || in.task == "" {
		in.close()
		return
	}
	go func() {
		defer in.close()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unattendedTime)
		defer cancel()
		for pause := firstLook; ctx.Err() == nil && in.isAtWork(ctx); pause = min(2*pause, lastLook) {
			time.Sleep(pause)
		}
	}()
}

func (in *inbound) isAtWork(ctx context.Context) bool {
	task, _ := in.lookUp(ctx, in.task)
	return task != nil && !isTerminal(task) && (!awaitsInput(task) || sameStatus(&task.Status, in.before))
}
