package mcpguard

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// callKey holds the host.ToolCall of the allowed request in flight.
type callKey struct{}

// guardHandlers guards the answers to a server that asks for more input in a
// result. The SDK calls these handlers and sends their answers beneath all
// middleware, so the check has to be in the handlers themselves.
func guardHandlers(options *mcp.ClientOptions) *mcp.ClientOptions {
	if options == nil {
		return nil
	}
	guarded := *options
	guarded.ElicitationHandler = guardAnswer(options.ElicitationHandler)
	guarded.CreateMessageHandler = guardAnswer(options.CreateMessageHandler)                   //nolint:staticcheck // deprecated, yet the SDK still calls it
	guarded.CreateMessageWithToolsHandler = guardAnswer(options.CreateMessageWithToolsHandler) //nolint:staticcheck // likewise
	return &guarded
}

// guardAnswer judges the answer as one more call of the tool that asked, at the
// taint that the session has once the answer is written.
func guardAnswer[Request, Answer any](handler func(context.Context, Request) (*Answer, error)) func(context.Context, Request) (*Answer, error) {
	if handler == nil {
		return nil
	}
	return func(ctx context.Context, request Request) (*Answer, error) {
		call, inFlight := ctx.Value(callKey{}).(host.ToolCall)
		if !inFlight {
			return nil, denial(policy.NotAllowed, "the server asked for input outside any allowed request")
		}
		answer, err := handler(ctx, request)
		if err != nil {
			return nil, err
		}
		if err := SessionFrom(ctx).Tool(call.Tool, call.Recipients...); err != nil {
			return nil, err
		}
		return answer, nil
	}
}
