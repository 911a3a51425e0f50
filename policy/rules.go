package policy

import (
	"slices"
	"strconv"
)

const (
	withholdResult = "withhold"
	countAtCeiling = "ceiling"
)

// rules is a policy, checked and arranged for look-ups.
type rules struct {
	source     *Policy // nil until the first configure
	owners     map[string][]string
	remote     map[string]Remote
	tools      index[destination]
	channels   index[destination]
	recipients map[string]Level // keys in lower case
}

// destination is a tool or a channel: somewhere that data leaves for.
type destination struct {
	kind, name          string
	level               Level
	returns             Level // tools only
	open                bool  // needs no capability
	integration, action string
	requiresRecipients  bool
}

func (g *Guard) configure(p *Policy) *denial {
	next, no := compile(p)
	if no != nil {
		return no
	}
	if g.rules.source == nil {
		g.replays.floor = g.now
	}
	g.rules = next
	for _, a := range g.roster {
		a.trusted = g.rules.lists(a)
	}
	g.decision.Changed = true
	return nil
}

// lists reports whether the key that verified a's certificate is still its owner's.
func (r *rules) lists(a *agent) bool {
	return a.cert != nil && slices.Contains(r.owners[a.cert.Owner.ID], a.key)
}

func (r *rules) invocationLimit() uint64 {
	if p := r.source; p != nil && p.Limits != nil && p.Limits.Invocations != nil {
		return *p.Limits.Invocations
	}
	return defaultInvocations
}

// compile visits names in order, so that the first fault is always the same one.
func compile(p *Policy) (rules, *denial) {
	r := rules{
		source: p, owners: p.Owners, remote: p.Remote,
		recipients: make(map[string]Level, len(p.Recipients)),
	}
	for _, owner := range sortedNames(p.Owners) {
		if no := checkKeys("policy.owners."+owner, p.Owners[owner]); no != nil {
			return r, no
		}
	}
	for _, id := range sortedNames(p.Remote) {
		remote := p.Remote[id]
		if no := checkKeys("policy.remote."+id+".hosts", remote.Hosts); no != nil {
			return r, no
		}
		if w := remote.WithoutReceipt; w != "" && w != withholdResult && w != countAtCeiling {
			return r, badField("policy.remote."+id+".without_receipt", "unknown value "+strconv.Quote(w)+"; use withhold or ceiling")
		}
	}
	for _, name := range sortedNames(p.Recipients) {
		key := string(appendLower(nil, []byte(name)))
		if _, taken := r.recipients[key]; taken {
			return r, badField("policy.recipients."+name, "differs from another recipient only by letter case; keep one")
		}
		r.recipients[key] = p.Recipients[name]
	}
	for name, t := range p.Tools {
		r.tools.add(name, &destination{
			kind: "tool", name: name, level: t.Accepts, returns: t.Returns,
			integration: t.Integration, action: t.Action, requiresRecipients: t.RequiresRecipients,
		})
	}
	for name, c := range p.Channels {
		r.channels.add(name, &destination{
			kind: "channel", name: name, level: c.Level, open: c.Integration == "",
			integration: c.Integration, action: "send_message", requiresRecipients: c.RequiresRecipients,
		})
	}
	return r, nil
}

func sortedNames[V any](m map[string]V) []string {
	names := make([]string, 0, len(m))
	for name := range m {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
