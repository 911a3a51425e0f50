package explore

import (
	"strconv"

	"highwater.example/highwater/internal/fixture"
	. "highwater.example/highwater/policy"
)

// profile is what a certificate says, in the tracker's own terms.
type profile struct {
	ceiling Level
	depth   int
}

var (
	now    = fixture.Now.UnixMilli()
	levels = []Level{Public, Internal, Confidential, Restricted}
	agents = []string{"a", "b", "c", "d"}

	// Any agent may call any other. b can be revoked, and renewed with less.
	profiles = map[string]profile{"a": {Restricted, 3}, "b": {Restricted, 2}, "c": {Confidential, 3}, "d": {Internal, 1}}
	renewed  = profile{Confidential, 1}
	renewal  = certificate("b", renewed, "2026-02-01T00:00:00Z")
)

func certificate(id string, p profile, created string) *Certificate {
	return new(fixture.Agent(id, p.ceiling, func(c *Certificate) {
		c.CreatedAt, c.Delegation.MaxDelegationDepth = created, uint64(p.depth)
		c.Capabilities.Integrations, c.Capabilities.Actions = []string{"i"}, []string{"read"}
	}))
}

// Tools, channels and recipients are named after their levels, so the tracker
// needs no policy: tool "31" accepts level 3 and returns level 1.
func name(of ...Level) (text []byte) {
	for _, l := range of {
		text = strconv.AppendInt(text, int64(l), 10)
	}
	return text
}

func levelAt(name []byte, i int) Level { return Level(name[i] - '0') }

// tools has one that takes each level, and one that gives each.
var tools = [][]byte{name(1, 1), name(2, 1), name(3, 1), name(4, 1), name(1, 4), name(4, 2), name(4, 3), name(4, 4)}

func blankGuard() *Guard {
	p := &Policy{Owners: fixture.Policy().Owners, Tools: map[string]Tool{}, Channels: map[string]Channel{}, Recipients: map[string]Level{}}
	for _, tool := range tools {
		p.Tools[string(tool)] = Tool{Integration: "i", Action: "read", Accepts: levelAt(tool, 0), Returns: levelAt(tool, 1)}
	}
	for _, l := range levels {
		p.Channels[string(name(l))], p.Recipients[string(name(l))] = Channel{Level: l}, l
	}
	g := NewGuard(nil)
	g.Decide(&Request{Op: OpConfigure, Now: now, Policy: p})
	for _, id := range agents {
		g.Decide(&Request{Op: OpRegister, Now: now, Certificate: certificate(id, profiles[id], "2026-01-01T00:00:00Z")})
	}
	return g
}

// moves appends every request that the host, the user or a model can make next.
func (t *tracker) moves(all []Request) []Request {
	user, b := []byte("u"), []byte("b")
	if !t.renewed {
		all = append(all, Request{Op: OpRegister, Certificate: renewal})
		if !t.revoked {
			all = append(all, Request{Op: OpRevoke, Agent: b, Through: new(fixture.Now.AddDate(0, -5, 0).UnixMilli())})
		}
	}
	for _, id := range agents {
		// Above the stored taint stands for history that another worker has added.
		for _, l := range levels[t.stored-1:] {
			all = append(all, Request{Op: OpOpen, Agent: []byte(id), User: user, Conversation: user, Taint: l})
		}
	}
	for _, s := range t.sessions {
		start := len(all)
		all = append(all, Request{Op: OpComplete}, Request{Op: OpClose}, Request{Op: OpReset, User: user}, Request{Op: OpReset, User: b})
		for _, l := range levels {
			for _, id := range agents {
				all = append(all, Request{Op: OpInvoke, Agent: []byte(id), Taint: l})
			}
			all = append(all,
				Request{Op: OpObserve, Level: l}, Request{Op: OpObserve, Level: l, Withhold: true}, Request{Op: OpOutput, Channel: name(l)},
				Request{Op: OpOutput, Channel: name(Restricted), Recipients: [][]byte{name(Restricted), name(l)}},
				Request{Op: OpTool, Tool: name(Restricted, Public), Recipients: [][]byte{name(l)}},
				Request{Op: OpBatch, Calls: []Call{{Tool: name(Restricted, l)}, {Tool: name(Public, Public)}}},
				Request{Op: OpBatch, Calls: []Call{{Tool: name(l, Public)}, {Tool: name(Restricted, Confidential)}}})
		}
		for _, tool := range tools {
			all = append(all, Request{Op: OpTool, Tool: tool})
		}
		for _, to := range t.sessions {
			all = append(all, Request{Op: OpMessage, To: to.handle})
		}
		for i := start; i < len(all); i++ {
			all[i].Session = s.handle
		}
	}
	return all
}
