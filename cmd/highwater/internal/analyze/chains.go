package analyze

import (
	"slices"

	"highwater.example/highwater/policy"
)

// perLevel holds a value for each level.
type perLevel[V any] [policy.Restricted + 1]V

type agent struct {
	id      string
	index   int
	callees []*agent // those whose certificates name it
	named   bool     // its own certificate names a caller
	// refusal says why no conversation can be opened with it, if none can.
	refusal string
	holds   perLevel[bool]
	// chains holds the shortest chain from each root that can bring it a level.
	chains perLevel[[]*chain]
}

// chain is a session: an agent, and those that called it.
type chain struct {
	agent, root *agent
	caller      *chain
	depth       int
}

// agents returns the ids from the root down.
func (c *chain) agents() []string {
	ids := make([]string, c.depth+1)
	for ; c != nil; c = c.caller {
		ids[c.depth] = c.agent.id
	}
	return ids
}

func (s *Search) listAgents(certificates []policy.Certificate) {
	callers := map[string][]string{}
	for _, c := range certificates {
		callers[c.AgentID] = append(callers[c.AgentID], c.Delegation.CanBeInvokedBy...)
	}
	byID := map[string]*agent{}
	for i, id := range sortedKeys(callers) {
		a := &agent{id: id, index: i, named: len(callers[id]) > 0}
		s.agents, byID[id] = append(s.agents, a), a
		for level := policy.Public; level <= policy.Restricted; level++ {
			d := s.open(id, anyUser, policy.Label{Level: level})
			if a.holds[level] = codeOf(d) == policy.OK; a.holds[level] {
				s.close(d.Session)
			} else if level == policy.Public {
				a.refusal = string(d.Outcome.Reason)
			}
		}
	}
	for _, a := range s.agents {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(callers[a.id]))) {
			if caller := byID[id]; caller != nil {
				caller.callees = append(caller.callees, a)
			}
		}
	}
}

// findChains asks only about levels: within the widest scope, nothing else of a
// label bears on a call between agents. A chain that can carry a level down
// can carry it back up, since both need the same ceilings.
func (s *Search) findChains() {
	for level := policy.Public; level <= policy.Restricted; level++ {
		for _, root := range s.agents {
			if root.holds[level] {
				s.descend(root, level)
			}
		}
	}
}

// descend goes breadth first. It calls an agent again only from a chain that
// has more depth to spare, since only that could lead somewhere new.
func (s *Search) descend(root *agent, level policy.Level) {
	type visit struct {
		*chain
		session uint64
	}
	queue := []visit{{&chain{agent: root, root: root}, s.open(root.id, anyUser, policy.Label{Level: level}).Session}}
	defer s.close(queue[0].session)
	spared := map[*agent]int{root: len(s.agents)}
	for ; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if known := &at.agent.chains[level]; len(*known) == 0 || (*known)[len(*known)-1].root != root {
			*known = append(*known, at.chain)
		}
		limit := s.ask(policy.Request{Op: policy.OpChain, Session: at.session}).Details.Chain.MaxDepth
		spare := int(min(limit, uint64(len(s.agents)))) - at.depth
		for _, callee := range at.agent.callees {
			if !callee.holds[level] || spare <= spared[callee] {
				continue
			}
			d := s.ask(policy.Request{Op: policy.OpInvoke, Session: at.session, Agent: []byte(callee.id)})
			if code := codeOf(d); code == policy.CannotInvoke || code == policy.Depth {
				break
			} else if code == policy.OK {
				spared[callee] = spare
				queue = append(queue, visit{&chain{callee, root, at.chain, at.depth + 1}, d.Session})
			}
		}
	}
}
