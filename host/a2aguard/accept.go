package a2aguard

import (
	"context"
	"errors"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/host"
)

// named is the ids in a request: of its context, of its own task, and of other tasks.
type named struct {
	tenant, context string
	task            a2a.TaskID
	references      []a2a.TaskID
}

// acceptMessage returns the call and the request for the agent, or the error to send in their place.
func (h *handler) acceptMessage(ctx context.Context, plain *a2a.SendMessageRequest) (*inbound, *a2a.SendMessageRequest, error) {
	request, err := openRequest(plain)
	if err != nil {
		return nil, nil, invalid(err)
	}
	message := request.value.Message
	arrival := host.Arrival{Envelope: request.token, Payload: request.payload, Task: label(message), Access: host.WriteHistory}
	if message.ContextID == "" && message.TaskID == "" && len(message.ReferenceTasks) == 0 {
		arrival.Access = host.CreateHistory
	}
	unknown := a2a.NewError(a2a.ErrInvalidParams, "highwater: the message's context and tasks are not one context whose taint is known; leave them out to start a new one")
	call, err := h.accept(ctx, arrival, named{request.value.Tenant, message.ContextID, message.TaskID, message.ReferenceTasks}, unknown)
	if err != nil {
		return nil, nil, err
	}
	if config := request.value.Config; config != nil && config.PushConfig != nil {
		defer call.close()
		return nil, nil, call.fail(ctx, errNoPush())
	}
	message.ContextID = call.contextID
	return call, request.value, nil
}

// acceptTask is acceptMessage for a request to get, cancel or subscribe to a task.
func (h *handler) acceptTask(ctx context.Context, request any, access host.Access) (*inbound, error) {
	var ids a2a.SubscribeToTaskRequest // the fields that the three have in common
	payload, err := taskPayload(request)
	if err = errors.Join(err, throughJSON(request, &ids)); err != nil {
		return nil, invalid(err)
	}
	arrival := host.Arrival{Payload: payload, Access: access}
	if call, ok := a2asrv.CallContextFrom(ctx); ok {
		if values, _ := call.ServiceParams().Get(envelopeParam); len(values) == 1 {
			arrival.Envelope = values[0]
		}
	}
	return h.accept(ctx, arrival, named{tenant: ids.Tenant, task: ids.ID}, a2a.ErrTaskNotFound)
}

// accept fails with unknown, and a receipt, unless the names are of one known context.
func (h *handler) accept(ctx context.Context, arrival host.Arrival, names named, unknown error) (*inbound, error) {
	call := &inbound{next: h.next, tenant: names.tenant}
	if arrival.Access == host.CreateHistory {
		call.contextID = a2a.NewContextID()
	} else if arrival.Envelope != "" && call.resolve(ctx, names) != nil {
		unknown = errors.New("highwater: the task store cannot be read") // its own text has no label
	}
	if arrival.Agent = h.agent; call.contextID != "" {
		arrival.History = "a2a:" + call.contextID
	}
	var err error
	if call.incoming, err = h.guard.Accept(ctx, arrival); err != nil {
		return nil, refusal(err)
	}
	if !call.incoming.HasHistory {
		defer call.close()
		return nil, call.fail(ctx, unknown)
	}
	return call, nil
}

// resolve notes the context of all the names, if they have just one.
func (in *inbound) resolve(ctx context.Context, names named) error {
	found := names.context
	ids := append([]a2a.TaskID{names.task}, names.references...)
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if id == "" {
			continue
		}
		task, err := in.lookUp(ctx, id)
		if task == nil || task.ContextID == "" || found != "" && found != task.ContextID {
			return err
		}
		if found = task.ContextID; id == names.task {
			in.before = new(task.Status)
		}
	}
	in.contextID = found
	return nil
}
