package mcpguard

import (
	"errors"
	"sync"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// pathsOf returns the paths that the policy reads in a tool's arguments.
func (c *Client) pathsOf(tool string) ([]string, error) {
	known := c.paths.Load() // before the lookup, so that an answer from before a change goes with the rest
	if known != nil {
		if paths, ok := known.Load(tool); ok {
			return paths.([]string), nil
		}
	}
	_, paths, err := c.guard.LookupTool(tool)
	if errors.Is(err, policy.UnknownTool) {
		return nil, nil // the session must give that denial, to have it logged
	} else if err == nil && known != nil {
		known.Store(tool, paths)
	}
	return paths, err
}

// keepPaths spares each call a lookup, until stop is called. Nothing is kept after
// a change of policy that failed, since the guard may yet make it.
func (c *Client) keepPaths() (stop func()) {
	c.paths.Store(new(sync.Map))
	cancel := c.guard.Subscribe(func(d host.Decision) {
		switch {
		case d.Op != "load" && d.Op != "configure":
		case d.Code == policy.OK:
			c.paths.Store(new(sync.Map))
		default:
			c.paths.Store(nil)
		}
	})
	return func() {
		cancel()
		c.paths.Store(nil)
	}
}
