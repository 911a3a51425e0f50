package host

import (
	"time"

	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Configure replaces the policy. Sessions keep their taint.
func (g *Guard) Configure(p policy.Policy) error {
	return g.administer(&wire.Request{Op: "configure", Policy: &p})
}

// Register makes c its agent's current certificate, for live sessions too.
func (g *Guard) Register(c policy.Certificate) error {
	// A nil list would travel as nil, which the ABI reads as a missing field.
	for _, list := range []*[]string{&c.Capabilities.Integrations, &c.Capabilities.Actions, &c.Delegation.CanBeInvokedBy} {
		if *list == nil {
			*list = []string{}
		}
	}
	return g.administer(&wire.Request{Op: "register", Certificate: &c})
}

// Revoke kills the agent's current certificate and every other created so far.
// Its live sessions are denied for good; a newer certificate can start new ones.
func (g *Guard) Revoke(agent string) error {
	return g.administer(&wire.Request{Op: "revoke", Agent: agent})
}

// RevokeThrough kills the agent's certificates created up to a time, whether
// they are held or yet to be registered.
func (g *Guard) RevokeThrough(agent string, through time.Time) error {
	return g.administer(&wire.Request{Op: "revoke", Agent: agent, Through: new(through.UnixMilli())})
}

func (g *Guard) administer(r *wire.Request) error {
	var response wire.Response
	g.decide("", r, &response)
	return verdict(&response)
}
