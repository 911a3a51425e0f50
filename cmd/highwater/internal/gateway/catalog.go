package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/cmd/highwater/internal/gateway/servers"
)

// catalog is what one server offers, and what the client is shown of that.
type catalog struct {
	sync.RWMutex
	offer     servers.Offer
	entries   map[string]entry // by the pin's name, as are shown and withheld
	shown     map[string]entry
	withheld  map[string]error
	templates []*mcp.ResourceTemplate // those shown
}

// entry is a tool, a prompt or the templates.
type entry struct {
	pin
	// tool is the policy's, without which this is hidden.
	tool       string
	show, hide func()
	// ambiguous says that the server has another definition of the same name.
	ambiguous bool
}

// take replaces what the server offers.
func (u *upstream) take(offer *servers.Offer, templates []*mcp.ResourceTemplate) {
	g, c := u.gateway, &u.catalog
	entries := map[string]entry{}
	add := func(name, tool string, definition any, show, hide func()) {
		text, _ := visibleJSON(definition) // it came as JSON
		other, repeated := entries[name]
		entries[name] = entry{pin{name, text}, tool, show, hide, other.ambiguous || repeated && !bytes.Equal(other.Definition, text)}
	}
	for _, offered := range offer.Tools {
		tool := *offered
		tool.Name = u.Prefix() + tool.Name
		add(tool.Name, tool.Name, &tool, func() { g.server.AddTool(&tool, u.callTool) }, func() { g.server.RemoveTools(tool.Name) })
	}
	for _, offered := range offer.Prompts {
		prompt, name := *offered, u.Prefix()+servers.Prompt+offered.Name
		prompt.Name = u.Prefix() + prompt.Name
		add(name, name, &prompt, func() { g.server.AddPrompt(&prompt, u.getPrompt) }, func() { g.server.RemovePrompts(prompt.Name) })
	}
	// That there are none is pinned too, or later ones would be taken on trust.
	add(u.Prefix()+servers.Templates, u.Prefix()+servers.ReadResources, templates,
		func() { c.templates = templates; g.announceResources() }, func() { c.templates = nil; g.announceResources() })
	c.Lock()
	c.offer, c.entries = *offer, entries
	c.Unlock()
	u.publish()
}

// publish shows the client the entries that the policy lists and that match their pins.
func (u *upstream) publish() {
	c := &u.catalog
	c.Lock()
	defer c.Unlock()
	shown, withheld := map[string]entry{}, map[string]error{}
	for _, e := range c.entries {
		if !u.gateway.lists(e.tool) {
			continue
		}
		var err error
		if e.ambiguous {
			err = errors.New("its server defines it twice, in different ways")
		} else if !bytes.Equal(c.shown[e.Name].Definition, e.Definition) {
			err = u.show(e)
		}
		if err == nil {
			shown[e.Name] = e
		} else if withheld[e.Name] = err; c.withheld[e.Name] == nil {
			slog.Warn("highwater: withheld", "name", e.Name, "error", err)
		}
	}
	for name, e := range c.shown {
		if _, still := shown[name]; !still {
			e.hide()
		}
	}
	c.shown, c.withheld = shown, withheld
}

func (u *upstream) show(e entry) (err error) {
	if err := u.gateway.state.holdToPin(e.pin); errors.Is(err, errChanged) {
		return fmt.Errorf("%w. Tell the user: the operator can review that in their own terminal, with `%s`", err, u.gateway.state.commandLine("accept"))
	} else if err != nil {
		return fmt.Errorf("its pin cannot be checked: %w", err)
	}
	defer func() {
		if fault := recover(); fault != nil { // how the SDK refuses a schema
			err = u.Redact(fmt.Errorf("its definition is not valid: %v", fault))
		}
	}()
	e.show()
	return nil
}

// lookUp reports whether the client is shown a tool or prompt, or else why it is withheld, if it is.
func (c *catalog) lookUp(name string) (shown bool, withheld error) {
	c.RLock()
	defer c.RUnlock()
	if cause := c.withheld[name]; cause != nil {
		return false, fmt.Errorf("highwater: %s is withheld: %w", name, cause)
	}
	_, shown = c.shown[name]
	return shown, nil
}

func (c *catalog) withholds() bool {
	c.RLock()
	defer c.RUnlock()
	return len(c.withheld) > 0
}

// view returns what the server offers, and the templates that are shown.
func (c *catalog) view() (servers.Offer, []*mcp.ResourceTemplate) {
	c.RLock()
	defer c.RUnlock()
	return c.offer, c.templates
}
