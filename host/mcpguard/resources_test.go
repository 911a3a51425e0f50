package mcpguard_test

import (
	"context"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

// withFiles serves every resource, and lets clients cache each answer.
func (w *world) withFiles() *world {
	cacheable := mcp.Cacheable{TTLMs: 3_600_000, CacheScope: "public"}
	w.mcp.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			switch method {
			case "resources/read":
				uri := req.GetParams().(*mcp.ReadResourceParams).URI
				w.note(uri)
				return &mcp.ReadResourceResult{Cacheable: cacheable, Contents: []*mcp.ResourceContents{{URI: uri, Text: "text"}}}, nil
			case "resources/list":
				w.note("list")
				return &mcp.ListResourcesResult{Cacheable: cacheable, Resources: []*mcp.Resource{}}, nil
			}
			return next(ctx, method, req)
		}
	})
	return w.connect(&mcpguard.Options{Resources: map[string]string{"file:///pub/": "web", "file:///hr/": "payroll", "crm://top?n=1": "crm"}})
}

func (w *world) read(session *host.Session, uri string) error {
	_, err := w.server.ReadResource(w.as(session), &mcp.ReadResourceParams{URI: uri})
	return err
}

func TestResourceTaintsAndItsURILeaves(t *testing.T) {
	w := newWorld(t).withFiles()
	session := w.open("c")
	w.ok(w.read(session, "file:///pub/2026/caf%C3%A9%20menu.txt"))
	w.tainted(session, policy.Public)
	w.ok(w.read(session, "crm://top?n=1"))
	w.tainted(session, policy.Confidential)
	w.denied(w.read(session, "file:///pub/the-secret"), policy.WriteDown)
	w.reached("file:///pub/2026/caf%C3%A9%20menu.txt", "crm://top?n=1")
}

func TestOnlyPlainPathsMatchAPrefix(t *testing.T) {
	w := newWorld(t).withFiles()
	session := w.open("c")
	for _, rest := range []string{
		"../hr/pay", "a/../../hr/pay", "%2e%2e/hr/pay", ".%2E%2fhr/pay", "%252e%252e/hr/pay", `..\hr\pay`, "a%5Cb", "..;/hr/pay",
		". ./hr/pay", "/hr/pay", "%2Fhr/pay", "a//hr", "C:/hr/pay", "~root", "a?path=/hr/pay", "a#b", "a%00", "a\n", "%c0%ae%c0%ae/hr", "．．/hr", "%zz",
	} {
		w.denied(w.read(session, "file:///pub/"+rest), policy.UnknownTool)
	}
	for _, uri := range []string{"", "file:///public/a", "file:///PUB/a", "file:///pub", "crm://top?n=10"} {
		w.mentions(w.read(session, uri).Error(), "unknown_tool", "Options.Resources")
	}
	w.reached()
}

func TestOverlappingResourcesAreRefused(t *testing.T) {
	w := newWorld(t)
	for _, inner := range []string{"file:///srv/hr/", "file:///SRV/pay.txt", "file:///%73rv/"} {
		if _, err := mcpguard.NewClient(w.guard, impl, &mcpguard.Options{Prefix: "files.", Resources: map[string]string{"file:///srv/": "web", inner: "payroll"}}); err == nil {
			t.Errorf("%s was taken", inner)
		}
	}
}

func TestTheSDKsCacheServesNoOtherSession(t *testing.T) {
	w := newWorld(t).withFiles()
	p := fixture.Policy()
	p.Tools["resources/list"] = p.Tools["wiki"]
	w.ok(w.guard.Configure(p))
	for _, conversation := range []string{"first", "second"} {
		session := w.open(conversation)
		must(w.server.ListResources(w.as(session), nil))
		w.tainted(session, policy.Internal)
		w.ok(w.read(session, "file:///hr/pay"))
		w.tainted(session, policy.Restricted)
	}
	w.denied(w.read(nil, "file:///hr/pay"), policy.UnknownSession)
}

func TestPromptsAreTools(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"brief", "invite", "other"} {
		w.mcp.AddPrompt(&mcp.Prompt{Name: name}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			w.note(name)
			return &mcp.GetPromptResult{}, nil
		})
	}
	session := w.connect(&mcpguard.Options{Prompts: map[string]string{"brief": "crm", "invite": "email"}}).open("c")
	get := func(name, to string) error {
		_, err := w.server.GetPrompt(w.as(session), &mcp.GetPromptParams{Name: name, Arguments: map[string]string{"to": to}})
		return err
	}
	w.ok(get("brief", ""))
	w.denied(get("invite", "x@evil.example"), policy.WriteDown)
	w.ok(get("invite", "cfo@acme.example"))
	w.denied(get("other", ""), policy.UnknownTool)
	w.reached("brief", "invite")
}
