package policy

import "cmp"

// checkScope checks that a conversation may hold the compartments of both labels.
func (g *Guard) checkScope(a *agent, scope []string, held, more *Label) *Outcome {
	if len(held.Compartments)+len(more.Compartments) == 0 {
		return nil
	}
	heldFits := coversAll(scope, held.Compartments)
	if g.fails(Scope, a, !heldFits || !coversAll(scope, more.Compartments)) {
		return g.outOfScope(a, scope, heldFits, held.Join(*more))
	}
	return nil
}

// within returns the label with at most [MaxPatterns] compartments: past that,
// each becomes the scope's pattern that covers it, or "*".
func (l Label) within(scope []string) Label {
	if len(l.Compartments) > MaxPatterns {
		patterns := make([]string, len(l.Compartments))
		for i, compartment := range l.Compartments {
			patterns[i] = cmp.Or(covering(scope, compartment), "*")
		}
		l.Compartments = union(patterns, nil)
	}
	return l
}
