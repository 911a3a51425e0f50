package a2aguard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"highwater.example/highwater/host"
)

var (
	errCut         = fmt.Errorf("highwater: the stream stopped before its last part: %w", io.ErrUnexpectedEOF)
	errUnreachable = errors.New("the peer could not be reached")
	errNotSent     = errors.New("highwater: an interceptor answered in the peer's place")
)

// Client calls one guarded agent. It is safe for concurrent use, by any sessions.
//
// What its methods return has been admitted, and the session's label has risen
// to match. Anything else is withheld, and a [*host.Denial] takes its place.
type Client struct {
	agent   string
	streams bool
	sdk     *a2aclient.Client
}

// NewClient returns a client for the peer that card describes, whose
// certificate has the id agent. It refuses a card that does not require [Extension].
func NewClient(ctx context.Context, agent string, card *a2a.AgentCard, opts ...a2aclient.FactoryOption) (*Client, error) {
	if card == nil || !slices.ContainsFunc(card.Capabilities.Extensions, func(e a2a.AgentExtension) bool { return e.URI == uri && e.Required }) {
		return nil, fmt.Errorf("highwater: the agent card of %q does not require %s, so its taint would be lost: %w", agent, uri, a2a.ErrExtensionSupportRequired)
	}
	sdk, err := a2aclient.NewFromCard(ctx, card, append(slices.Clip(opts), a2aclient.WithCallInterceptors(sealer{}))...)
	if err != nil {
		return nil, err
	}
	return &Client{agent: agent, streams: card.Capabilities.Streaming, sdk: sdk}, nil
}

// Destroy frees the client's transport.
func (c *Client) Destroy() error { return c.sdk.Destroy() }

// SendMessage calls the agent for session, and waits for its result.
func (c *Client) SendMessage(ctx context.Context, session *host.Session, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return unary(ctx, c.start(session), request, c.sdk.SendMessage)
}

// SendStreamingMessage calls the agent for session, and yields each event once
// it is admitted. A stream that stops before its last event ends in an error.
func (c *Client) SendStreamingMessage(ctx context.Context, session *host.Session, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if !c.streams {
			yield(c.SendMessage(ctx, session, request))
			return
		}
		call := c.start(session)
		call.stream(ctx, c.sdk.SendStreamingMessage(call.attach(ctx), request), yield)
	}
}

// SubscribeToTask yields a task as it is, and then each of its events.
func (c *Client) SubscribeToTask(ctx context.Context, session *host.Session, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		call := c.start(session)
		call.stream(ctx, c.sdk.SubscribeToTask(call.attach(ctx), request), yield)
	}
}

// GetTask returns a task as it is. Its context does not rise by the session's label.
func (c *Client) GetTask(ctx context.Context, session *host.Session, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	return unary(ctx, c.start(session), request, c.sdk.GetTask)
}

// CancelTask cancels a task, whose context rises to the session's label.
func (c *Client) CancelTask(ctx context.Context, session *host.Session, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return unary(ctx, c.start(session), request, c.sdk.CancelTask)
}

func (c *Client) start(session *host.Session) *outbound {
	return &outbound{session: session, agent: c.agent}
}

// outbound is one call, which reaches the sealer through its context.
type outbound struct {
	session *host.Session
	agent   string
	sent    *host.Outgoing // nil until the guard has let the request leave
}

type outboundKey struct{}

func (o *outbound) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, outboundKey{}, o)
}

// sealer is the last interceptor, so that the envelope covers what the SDK's
// defaults and other interceptors add to a request.
type sealer struct {
	a2aclient.PassthroughInterceptor
}

func (sealer) Before(ctx context.Context, r *a2aclient.Request) (context.Context, any, error) {
	call, ok := ctx.Value(outboundKey{}).(*outbound)
	if !ok {
		return ctx, nil, errors.New("highwater: an interceptor dropped the call's context")
	}
	r.ServiceParams.Append(a2a.SvcParamExtensions, uri)
	return ctx, nil, call.seal(r)
}

func (o *outbound) seal(r *a2aclient.Request) error {
	plain, isMessage := r.Payload.(*a2a.SendMessageRequest)
	if !isMessage {
		payload, err := taskPayload(r.Payload)
		if err != nil {
			return invalid(err)
		}
		if o.sent, err = o.session.Send(o.agent, r.Method, payload); err != nil {
			return err
		}
		r.ServiceParams[envelopeParam] = []string{o.sent.Envelope}
		return nil
	}
	request, err := openRequest(plain)
	if err != nil {
		return invalid(err)
	}
	if o.sent, err = o.session.Send(o.agent, label(request.value.Message), request.payload); err != nil {
		return err
	}
	request.value.Message.SetMeta(uri, o.sent.Envelope)
	r.Payload = request.value
	return nil
}

func unary[Request any, Result a2a.Event](ctx context.Context, call *outbound, request Request, ask func(context.Context, Request) (Result, error)) (admitted Result, _ error) {
	defer call.close()
	result, err := ask(call.attach(ctx), request)
	if err != nil {
		return admitted, call.fail(ctx, err)
	}
	part, _, err := call.admit(ctx, result)
	if err != nil {
		return admitted, err
	}
	admitted, _ = part.value.(Result)
	return admitted, nil
}

func (o *outbound) stream(ctx context.Context, events iter.Seq2[a2a.Event, error], yield func(a2a.Event, error) bool) {
	defer o.close()
	var status *a2a.TaskStatus
	mayStop := false
	for event, err := range events {
		if err != nil {
			yield(nil, o.fail(ctx, err))
			return
		}
		part, final, err := o.admit(ctx, event)
		if err != nil {
			yield(nil, err)
			return
		}
		if final && repeats(part.value, status) {
			return
		}
		if latest := statusOf(part.value); latest != nil {
			status = new(*latest)
		}
		// Only a policy that does without receipts lets such an event by.
		mayStop = part.token == "" && isInterrupted(status)
		if !yield(part.value, nil) || final {
			return
		}
	}
	if !mayStop {
		yield(nil, o.fail(ctx, errCut))
	}
}

// repeats reports an event that says nothing new, and only carries a final receipt.
func repeats(event a2a.Event, status *a2a.TaskStatus) bool {
	update, ok := event.(*a2a.TaskStatusUpdateEvent)
	return ok && len(update.Metadata) == 0 && sameStatus(&update.Status, status)
}

// admit opens an event that the caller may see. An error ends the call.
func (o *outbound) admit(ctx context.Context, event a2a.Event) (part opened[a2a.Event], final bool, err error) {
	if o.sent == nil {
		return part, true, errNotSent
	}
	if part, err = openEvent(event); err != nil {
		return part, true, o.fail(ctx, err)
	}
	if isTerminal(part.value) {
		return part, true, o.sent.Receive(part.payload, part.token)
	}
	final, err = o.sent.ReceivePart(part.payload, part.token)
	return part, final, err
}

// fail returns what the caller may see of an error, whose text the peer, or
// anyone on the way, may have chosen.
func (o *outbound) fail(ctx context.Context, err error) error {
	if o.sent == nil {
		return err
	}
	covered, receipt := bare(err), receiptOf(err)
	if denial := o.sent.Receive(errorPayload(covered), receipt); denial != nil {
		return errors.Join(denial, localCause(ctx, err))
	}
	if receipt == "" {
		return err // the policy counted it at the callee's ceiling
	}
	return covered
}

// localCause says why a call failed, where that is known without the peer's words.
func localCause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return context.DeadlineExceeded
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return errUnreachable
	}
	if errors.Is(err, errCut) {
		return errCut
	}
	return nil
}

func (o *outbound) close() {
	if o.sent != nil {
		_ = o.sent.Close() // nothing is shown on the strength of its verdict
	}
}
