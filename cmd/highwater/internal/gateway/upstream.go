package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/cmd/highwater/internal/gateway/servers"
	"highwater.example/highwater/host/mcpguard"
)

const (
	// A server that keeps failing is restarted after a pause that doubles between these.
	firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	// probeWait is the most that a server may take to show that it lives.
	probeWait = 30 * time.Second
	// firstStateless is the first version of the protocol that has no sessions.
	firstStateless = "2026-07-28"
)

// upstream is one server of the file, kept running.
type upstream struct {
	*servers.Server
	gateway          *gateway
	changed, doubted chan struct{}
	catalog          catalog

	mu         sync.Mutex
	connection *mcpguard.Server // nil while it is down
	failure    error            // why it is down
	settled    chan struct{}    // open while a start is worth waiting for
}

func newUpstream(g *gateway, server *servers.Server) *upstream {
	return &upstream{Server: server, gateway: g, changed: make(chan struct{}, 1), doubted: make(chan struct{}, 1), settled: make(chan struct{})}
}

// nudge leaves at most one signal on a channel.
func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// await returns the connection, once any start that is under way has ended.
func (u *upstream) await(ctx context.Context) (*mcpguard.Server, error) {
	for {
		u.mu.Lock()
		connection, failure, settled := u.connection, u.failure, u.settled
		u.mu.Unlock()
		if connection != nil || failure != nil {
			return connection, failure
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// set takes a connection, or a failure, or neither while a start is due.
func (u *upstream) set(connection *mcpguard.Server, failure error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	close(u.settled)
	u.connection, u.failure, u.settled = connection, failure, make(chan struct{})
}

// suspend has new requests wait until a connection is checked, or replaced.
func (u *upstream) suspend(connection *mcpguard.Server) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.connection == connection {
		u.connection = nil
	}
}

// supervise runs the server until ctx ends.
func (u *upstream) supervise(ctx context.Context) {
	defer u.set(nil, errors.New("the gateway is closing"))
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		started, err := u.run(ctx)
		if ctx.Err() != nil {
			return
		} else if !started {
			// No label or pin covers what the server has said, so the client is not told.
			u.set(nil, errors.New("it does not start, and the gateway's log says why"))
		} else if time.Since(began) > longestPause {
			pause = firstPause
		}
		slog.Warn("highwater: a server failed, and will be restarted", "server", u.Name, "error", u.Redact(err), "after", pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// run serves one connection, and returns why that ended.
func (u *upstream) run(ctx context.Context) (started bool, err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	late := time.AfterFunc(u.gateway.timeout, func() { end(u.gateway.errSilent()) })
	connection, err := u.connect(ctx)
	if late.Stop(); err != nil {
		return false, cmp.Or(context.Cause(ctx), err)
	}
	defer func() {
		end(nil)
		_ = connection.Close()
	}()
	if err := u.refresh(ctx, connection); err != nil {
		return false, err
	}
	u.set(connection, nil)
	defer u.set(nil, nil)
	go func() { end(cmp.Or(connection.Wait(), errors.New("it has ended"))) }()
	for err == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-u.changed:
			u.suspend(connection)
			if err = u.refresh(ctx, connection); err == nil {
				u.set(connection, nil)
				time.Sleep(firstPause) // so that those who waited get through, though the server announces without end
			}
		case <-u.doubted:
			if err = u.probe(ctx, connection); err == nil {
				u.set(connection, nil)
			}
		}
	}
	return true, cmp.Or(context.Cause(ctx), err)
}

func (u *upstream) connect(ctx context.Context) (*mcpguard.Server, error) {
	client, err := mcpguard.NewClient(u.gateway.guard, implementation, &mcpguard.Options{
		Prefix:        u.Prefix(),
		Resources:     map[string]string{"*": u.Prefix() + servers.ReadResources},
		Prompts:       map[string]string{"*": u.Prefix() + servers.Prompt + "*"},
		AllowUnlisted: true,
		Approve:       u.gateway.state.findApproval,
		Client: &mcp.ClientOptions{
			Capabilities:                &mcp.ClientCapabilities{},
			MultiRoundTrip:              &mcp.MultiRoundTripOptions{Disabled: true}, // its questions go to the client
			ProgressNotificationHandler: relayProgress,
			ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { nudge(u.changed) },
			PromptListChangedHandler:    func(context.Context, *mcp.PromptListChangedRequest) { nudge(u.changed) },
			ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) {
				nudge(u.changed)
				u.gateway.announceResources()
			},
		},
	})
	if err != nil {
		return nil, err
	}
	client.AddSendingMiddleware(u.divertListing)
	return client.Connect(ctx, u.Transport(), nil)
}

// divertListing stops the SDK from listing the tools in the midst of a call, as it does
// when a server says that one has changed. It would then make the call again, past the pin.
func (u *upstream) divertListing(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "tools/list" && ctx.Value(toolKey{}) != nil {
			nudge(u.changed)
			return nil, errChanged
		}
		return next(ctx, method, req)
	}
}

// refresh asks what the server offers, and publishes that.
func (u *upstream) refresh(ctx context.Context, connection *mcpguard.Server) error {
	ctx, cancel := context.WithTimeout(ctx, u.gateway.timeout)
	defer cancel()
	offer, err := servers.OfferOf(ctx, connection.ClientSession)
	if err != nil {
		return fmt.Errorf("listing what it offers: %w", err)
	}
	var templates []*mcp.ResourceTemplate
	if offer.Resources {
		// Many servers have resources and no method for templates.
		if templates, err = servers.Collect(connection.ResourceTemplates(ctx, nil)); err != nil && answerIn(err) == nil {
			return fmt.Errorf("listing its templates: %w", err)
		}
	}
	u.take(offer, templates)
	return nil
}

// probe tells a server that hangs from one that was slow with a single request.
func (u *upstream) probe(ctx context.Context, connection *mcpguard.Server) (err error) {
	ctx, cancel := context.WithTimeout(ctx, min(u.gateway.timeout, probeWait))
	defer cancel()
	if isStateless(connection) {
		_, err = connection.Discover(ctx, nil)
	} else {
		err = connection.Ping(ctx, nil)
	}
	if err != nil && answerIn(err) == nil {
		return fmt.Errorf("it no longer answers: %w", err)
	}
	return nil
}

func isStateless(connection *mcpguard.Server) bool {
	return connection.InitializeResult().ProtocolVersion >= firstStateless
}

// codeRejected is what the SDK puts in the errors of its transports.
const codeRejected = -32005

// answerIn returns the error that a server answered with, or nil if err is a failure to reach it.
func answerIn(err error) *jsonrpc.Error {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != codeRejected && !errors.Is(err, mcp.ErrConnectionClosed) {
		return answer
	}
	return nil
}
