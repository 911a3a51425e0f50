package mcpguard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// The names under which what no option maps is put to the module. So it is
// denied, logged and, in observe-only mode, tracked like any unlisted tool.
const (
	unmappedTool     = "(unmapped MCP tool)"
	unmappedResource = "(unmapped MCP resource)"
	unmappedPrompt   = "(unmapped MCP prompt)"
)

func (c *Client) sending(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if isHousekeeping(method, req.GetParams()) {
			return next(ctx, method, req)
		}
		result, err := c.send(ctx, method, req, next)
		if denied, ok := errors.AsType[*host.Denial](err); ok && method == "tools/call" {
			return deniedResult(denied), nil
		}
		return result, err
	}
}

func (c *Client) send(ctx context.Context, method string, req mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	call, params, err := c.classify(method, req.GetParams())
	if err != nil {
		return nil, err
	}
	if err := authorize(ctx, call, params); err != nil {
		return nil, err
	}
	stop := c.progress.follow(ctx, params)
	defer stop()
	connection, _ := req.GetSession().(*mcp.ClientSession)
	result, err := next(context.WithValue(ctx, callKey{}, call), method, &mcp.ClientRequest[mcp.Params]{Session: connection, Params: params})
	if err == nil {
		forbidCaching(result)
	}
	return result, err
}

// isHousekeeping picks out what the application says of itself, or asks of
// what the server offers. No agent's data is in it, so it needs no session.
func isHousekeeping(method string, params mcp.Params) bool {
	switch method {
	case "initialize", "notifications/initialized", "server/discover", "ping", "logging/setLevel",
		"notifications/roots/list_changed", "tools/list", "prompts/list", "resources/templates/list":
		return true
	}
	listen, ok := params.(*mcp.SubscriptionsListenParams)
	return ok && method == "subscriptions/listen" && listen.Notifications != nil && len(listen.Notifications.ResourceSubscriptions) == 0
}

// classify returns the tool call that a request amounts to, and the params to send.
func (c *Client) classify(method string, params mcp.Params) (host.ToolCall, mcp.Params, error) {
	switch method {
	case "tools/call":
		if p, ok := params.(*mcp.CallToolParams); ok {
			return c.classifyTool(p)
		}
	case "resources/read":
		if p, ok := params.(*mcp.ReadResourceParams); ok {
			return host.ToolCall{Tool: resourceTool(c.options.Resources, p.URI)}, new(*p), nil
		}
	case "prompts/get":
		if p, ok := params.(*mcp.GetPromptParams); ok {
			return c.classifyPrompt(p)
		}
	case "resources/subscribe", "resources/unsubscribe", "subscriptions/listen":
		return host.ToolCall{}, nil, errSubscription()
	default:
		return host.ToolCall{Tool: c.policyTool(method)}, params, nil
	}
	return host.ToolCall{}, nil, denial(policy.BadRequest, fmt.Sprintf("%s cannot be guarded with params of type %T", method, params))
}

// policyTool returns the policy's name for one of the server's tools or methods.
func (c *Client) policyTool(name string) string {
	if len(c.options.Tools) > 0 && !slices.Contains(c.options.Tools, name) {
		return unmappedTool
	}
	return c.options.Prefix + name
}

func (c *Client) classifyPrompt(p *mcp.GetPromptParams) (host.ToolCall, mcp.Params, error) {
	tool, mapped := c.options.Prompts[p.Name]
	if !mapped {
		tool = unmappedPrompt
	}
	arguments := make(map[string]any, len(p.Arguments))
	for name, value := range p.Arguments {
		arguments[name] = value
	}
	call, err := c.withRecipients(tool, arguments)
	return call, new(*p), err
}

func (c *Client) withRecipients(tool string, arguments map[string]any) (host.ToolCall, error) {
	recipients, err := c.guard.Recipients(tool, arguments)
	if errors.Is(err, policy.UnknownTool) {
		// The session must give that denial, to have it logged. Should the policy
		// gain the tool meanwhile, this recipient, being unlisted, is PUBLIC.
		recipients, err = []string{"(unknown)"}, nil
	}
	return host.ToolCall{Tool: tool, Recipients: recipients}, err
}

// authorize returns nil if the call may leave.
func authorize(ctx context.Context, call host.ToolCall, params mcp.Params) error {
	session := SessionFrom(ctx)
	if session == nil {
		return errNoSession()
	}
	if g, ok := ctx.Value(grantKey{}).(*grant); ok && g.spend(session, call, params) {
		return nil
	}
	err := session.Tool(call.Tool, call.Recipients...)
	if d, ok := errors.AsType[*host.Denial](err); ok && d.Code == policy.UnknownTool {
		switch call.Tool {
		case unmappedTool:
			d.Reason = "the tool is not in mcpguard's Options.Tools for this server"
		case unmappedResource:
			d.Reason = "the URI is not in mcpguard's Options.Resources, nor a plain path beneath a prefix that is"
		case unmappedPrompt:
			d.Reason = "the prompt is not in mcpguard's Options.Prompts"
		}
	}
	return err
}

func errNoSession() error {
	return denial(policy.UnknownSession, "the request's context has no session; use mcpguard.WithSession")
}

func errSubscription() error {
	return denial(policy.NotAllowed, "a subscription's updates belong to no session, so they cannot be guarded; read the resource again instead")
}

// deniedResult tells the model why, where an error would end its run.
func deniedResult(err error) *mcp.CallToolResult {
	result := new(mcp.CallToolResult)
	result.SetError(err)
	return result
}

// forbidCaching closes a way around the guard: the SDK answers from its cache
// before any middleware runs, so another session would read without being tainted.
func forbidCaching(result mcp.Result) {
	switch r := result.(type) {
	case *mcp.ReadResourceResult:
		r.TTLMs = 0
	case *mcp.ListResourcesResult:
		r.TTLMs = 0
	}
}
