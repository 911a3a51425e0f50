package a2aguard

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/vmihailenco/msgpack/v5"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// inbound is one accepted call.
type inbound struct {
	incoming *host.Incoming
	request  *a2a.SendMessageRequest
	threads  *threads
	thread   *thread // nil until claimed
}

// accept returns the call, or the error to send in place of running the agent.
func (h *handler) accept(ctx context.Context, plain *a2a.SendMessageRequest) (*inbound, error) {
	request, err := openRequest(plain)
	if err != nil {
		return nil, a2a.NewError(a2a.ErrInvalidParams, "highwater: "+err.Error())
	}
	message := request.value.Message
	earlier, taint, problem := h.threads.find(message)
	incoming, err := h.guard.Accept(ctx, host.Arrival{
		Agent: h.agent, Envelope: request.token, Payload: request.payload, Task: label(message), Taint: taint,
	})
	if err != nil {
		return nil, refusal(err)
	}
	call := &inbound{incoming: incoming, request: request.value, threads: &h.threads}
	switch config := request.value.Config; {
	case config != nil && config.PushConfig != nil:
		problem = errNoPush()
	case config != nil && config.ReturnImmediately:
		problem = errUnsupported()
	case problem == nil:
		call.thread, problem = h.threads.claim(earlier, taint)
	}
	if problem != nil {
		defer call.close()
		return nil, call.fail(ctx, problem)
	}
	message.ContextID = call.thread.id
	return call, nil
}

func (in *inbound) attach(ctx context.Context) context.Context {
	if extensions, ok := a2asrv.ExtensionsFrom(ctx); ok {
		extensions.Activate(new(Extension()))
	}
	return context.WithValue(ctx, sessionKey{}, in.incoming.Session)
}

// seal returns a copy of the event with its receipt, or an error that ends the call.
func (in *inbound) seal(ctx context.Context, event a2a.Event, last bool) (a2a.Event, error) {
	part, err := openEvent(event)
	if err != nil {
		return nil, in.fail(ctx, a2a.NewError(a2a.ErrInvalidAgentResponse, "highwater: the agent's answer cannot be sent: "+err.Error()))
	}
	if _, isMessage := event.(*a2a.Message); !isMessage { // the SDK checks the ids of all but messages
		in.threads.addTask(event.TaskInfo().TaskID, in.thread)
	}
	receipt, err := in.answer(part.payload, last)
	if err != nil {
		return nil, err
	}
	part.value.SetMeta(uri, receipt)
	return part.value, nil
}

// fail returns the error to send for err, which ends the call.
func (in *inbound) fail(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err() // abandoned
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
	if denial, ok := errors.AsType[*host.Denial](err); ok {
		receipt, last = denial.Receipt, true
	}
	if last && receipt != "" && in.thread != nil {
		in.threads.release(in.thread, taintOf(receipt))
	}
	if err != nil {
		return "", refusal(err)
	}
	return receipt, nil
}

// close abandons a call that no answer has ended. Its executor may still be
// running, so its context is never released.
func (in *inbound) close() { _ = in.incoming.Close() }

// taintOf reads this host's own final receipt. Asking the session before it
// ended would miss a read made in between.
func taintOf(receipt string) policy.Level {
	encoded, _, _ := strings.Cut(receipt, ".")
	signed, err := base64.StdEncoding.DecodeString(encoded)
	_, body, _ := bytes.Cut(signed, []byte("\n"))
	var fields struct {
		Taint string `msgpack:"taint"`
	}
	var taint policy.Level
	if err != nil || msgpack.Unmarshal(body, &fields) != nil || taint.UnmarshalText([]byte(fields.Taint)) != nil {
		return policy.Restricted
	}
	return taint
}
