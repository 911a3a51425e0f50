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
// What its methods return has been admitted, and the session's taint has risen
// to match. Anything else is withheld, and a [*host.Denial] takes its place.
type Client struct {
	agent string
	sdk   *a2aclient.Client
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
	return &Client{agent: agent, sdk: sdk}, nil
}

// Destroy frees the client's transport.
func (c *Client) Destroy() error { return c.sdk.Destroy() }

// SendMessage calls the agent for session, and waits for its result.
func (c *Client) SendMessage(ctx context.Context, session *host.Session, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	call := &outbound{session: session, agent: c.agent}
	defer call.close()
	result, err := c.sdk.SendMessage(context.WithValue(ctx, outboundKey{}, call), request)
	if err != nil {
		return nil, call.fail(ctx, err)
	}
	event, _, err := call.admit(ctx, result, true)
	result, _ = event.(a2a.SendMessageResult)
	return result, err
}

// SendStreamingMessage calls the agent for session, and yields each event once
// it is admitted. A stream that stops before its last event ends in an error.
func (c *Client) SendStreamingMessage(ctx context.Context, session *host.Session, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		call := &outbound{session: session, agent: c.agent}
		defer call.close()
		for event, err := range c.sdk.SendStreamingMessage(context.WithValue(ctx, outboundKey{}, call), request) {
			if err != nil {
				yield(nil, call.fail(ctx, err))
				return
			}
			event, ended, err := call.admit(ctx, event, endsCall(event))
			if !yield(event, err) || ended {
				return
			}
		}
		yield(nil, call.fail(ctx, errCut))
	}
}

// outbound is one call, which reaches the sealer through its context.
type outbound struct {
	session *host.Session
	agent   string
	sent    *host.Outgoing // nil until the guard has let the request leave
}

type outboundKey struct{}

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
	plain, _ := r.Payload.(*a2a.SendMessageRequest)
	request, err := openRequest(plain)
	if err != nil {
		return ctx, nil, fmt.Errorf("highwater: %w: %w", a2a.ErrInvalidParams, err)
	}
	if call.sent, err = call.session.Send(call.agent, label(request.value.Message), request.payload); err != nil {
		return ctx, nil, err
	}
	request.value.Message.SetMeta(uri, call.sent.Envelope)
	r.Payload = request.value
	r.ServiceParams.Append(a2a.SvcParamExtensions, uri)
	return ctx, nil, nil
}

// admit returns the event if the caller may see it. An error ends the call.
func (o *outbound) admit(ctx context.Context, event a2a.Event, last bool) (_ a2a.Event, ended bool, _ error) {
	if o.sent == nil {
		return nil, true, errNotSent
	}
	part, err := openEvent(event)
	switch {
	case err != nil:
		err = o.fail(ctx, err)
	case last:
		err = o.sent.Receive(part.payload, part.token)
	default:
		last, err = o.sent.ReceivePart(part.payload, part.token)
	}
	if err != nil {
		return nil, true, err
	}
	return part.value, last, nil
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
