package draft

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/cmd/highwater/internal/gateway/servers"
)

// AddOffer notes all that a server offers, for one agent to use. prefix goes before each name.
func (s *Survey) AddOffer(id, prefix string, offer *servers.Offer) {
	a := s.agents.at(id)
	add := func(name, description string) *destination {
		if !usable(prefix + name) {
			return new(destination)
		}
		a.tools.add(prefix + name)
		d := s.tools.at(prefix + name)
		d.description = description
		return d
	}
	for _, tool := range offer.Tools {
		d := add(tool.Name, tool.Description)
		d.hints = hints(tool.Annotations)
		schema, _ := tool.InputSchema.(map[string]any)
		(&schemaReader{destination: d, root: schema}).read("", schema, 0)
	}
	for _, prompt := range offer.Prompts {
		d := add(servers.Prompt+prompt.Name, prompt.Description)
		for _, argument := range prompt.Arguments {
			if argument != nil {
				d.guessByName(argument.Name)
			}
		}
	}
	if offer.Resources {
		add(servers.ListResources, "").omitted = "Many clients list resources as they connect, which would raise the label at once."
		add(servers.ReadResources, "")
	}
	if offer.Completions {
		add(servers.Complete, "")
	}
}

func hints(a *mcp.ToolAnnotations) (hints []string) {
	if a == nil {
		return nil
	}
	if a.ReadOnlyHint {
		hints = append(hints, "only reads")
	} else if a.DestructiveHint != nil {
		hints = append(hints, map[bool]string{true: "may destroy data", false: "only adds"}[*a.DestructiveHint])
	}
	if a.OpenWorldHint != nil {
		hints = append(hints, map[bool]string{true: "reaches the outside world", false: "stays within its own system"}[*a.OpenWorldHint])
	}
	return hints
}
