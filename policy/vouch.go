package policy

// vouched is the host's word that a recipient is the user's own, or the user's choice.
type vouched struct {
	level        Level
	compartments []string // patterns
}

func (v vouched) size(name string) int { return len(name) + 8 + sizeOf(v.compartments) }

func (g *Guard) vouch(s *session, r *Request) *Outcome {
	denied, t := g.checkVouch(s, r.Level), s.tree
	if denied != nil {
		g.proceeds(t, denied) // the host may go on, but its word does not count
		return denied
	}
	v, names, more, growth := vouched{r.Level, union(r.Compartments, nil)}, map[string]bool{}, 0, 0
	for _, recipient := range r.Recipients {
		name := string(g.lowerCase(recipient))
		if names[name] {
			continue
		}
		names[name], growth = true, growth+v.size(name)
		if old, replaced := t.vouched[name]; replaced {
			growth -= old.size(name)
		} else {
			more++
		}
		if growth > maxHeld {
			break
		}
	}
	if g.fails(Limit, nil, len(t.vouched)+more > maxVouched) {
		return g.pastLimit(maxVouched, "vouched recipients in one conversation", "list them in the policy instead")
	}
	if full := g.checkRoom(0, growth); full != nil {
		return full
	}
	if t.vouched == nil {
		t.vouched = map[string]vouched{}
	}
	for name := range names {
		t.vouched[name] = v
	}
	g.held, g.decision.Changed = g.held+growth, true
	return nil
}

func (g *Guard) checkVouch(s *session, level Level) *Outcome {
	if denied := g.checkChain(s); denied != nil {
		return denied
	}
	switch {
	case g.fails(NotAllowed, s.agent, s.caller != nil):
		return g.vouchByCallee(s)
	case g.fails(NotAllowed, s.agent, level > g.rules.vouchUpTo):
		return g.vouchTooHigh(level)
	}
	return nil
}

// vouchFor returns the vouch for a name in lower case, as far as the policy now
// in force allows it. Its level is zero if there is none.
func (g *Guard) vouchFor(t *tree, name []byte) vouched {
	if g.rules.vouchUpTo == 0 || t.vouched == nil {
		return vouched{}
	}
	v := t.vouched[string(name)]
	v.level = min(v.level, g.rules.vouchUpTo)
	return v
}
