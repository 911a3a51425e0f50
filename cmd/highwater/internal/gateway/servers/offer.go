package servers

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// What follows a server's [Server.Prefix] in the policy, for what is not a tool.
const (
	ReadResources = "resources/read"
	ListResources = "resources/list"
	Complete      = "completion/complete"
	Prompt        = "prompts/" // and the prompt's name
)

// Templates follows the prefix in the name of the pin on all of a server's resource templates.
const Templates = "resources/templates"

// Reserved reports whether a tool of this name would pass for one of those.
func Reserved(name string) bool {
	return name == ReadResources || name == ListResources || name == Complete || name == Templates || strings.HasPrefix(name, Prompt)
}

// maxItems bounds each of a server's lists, which could otherwise page for ever.
const maxItems = 10_000

// Prefix goes before the names of the server's tools and prompts.
func (s *Server) Prefix() string { return s.Name + "__" }

// Offer is what a server has.
type Offer struct {
	Tools                  []*mcp.Tool
	Prompts                []*mcp.Prompt
	Resources, Completions bool
}

// Inspect connects to the server, asks what it has, and disconnects. The descriptions are redacted.
func (s *Server) Inspect(ctx context.Context) (*Offer, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "highwater", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	session, err := client.Connect(ctx, s.Transport(), nil)
	var offer *Offer
	if err == nil {
		offer, err = OfferOf(ctx, session)
		_ = session.Close() // how a server exits is no matter
	}
	if err != nil {
		return nil, fmt.Errorf("server %q: %w", s.Name, s.Redact(err))
	}
	for _, tool := range offer.Tools {
		tool.Description = s.redact(tool.Description)
	}
	for _, prompt := range offer.Prompts {
		prompt.Description = s.redact(prompt.Description)
	}
	return offer, nil
}

// OfferOf asks a connected server what it has. It leaves out any tool whose name is [Reserved].
func OfferOf(ctx context.Context, session *mcp.ClientSession) (offer *Offer, err error) {
	has := session.InitializeResult().Capabilities
	if has == nil {
		return &Offer{}, nil
	}
	offer = &Offer{Resources: has.Resources != nil, Completions: has.Completions != nil}
	if has.Tools != nil {
		if offer.Tools, err = Collect(session.Tools(ctx, nil)); err != nil {
			return nil, err
		}
		offer.Tools = slices.DeleteFunc(offer.Tools, func(t *mcp.Tool) bool { return Reserved(t.Name) })
	}
	if has.Prompts != nil {
		if offer.Prompts, err = Collect(session.Prompts(ctx, nil)); err != nil {
			return nil, err
		}
	}
	return offer, nil
}

// Collect reads all pages of a list.
func Collect[T any](list iter.Seq2[*T, error]) (items []*T, err error) {
	for item, err := range list {
		switch {
		case err != nil:
			return nil, err
		case len(items) == maxItems:
			return nil, fmt.Errorf("a list is over the limit of %d items", maxItems)
		case item != nil:
			items = append(items, item)
		}
	}
	return items, nil
}
