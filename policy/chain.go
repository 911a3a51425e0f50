package policy

import "slices"

// ChainRecord describes the path from the root to a session.
type ChainRecord struct {
	InvocationID    string `json:"invocation_id"`
	MaxDepthAllowed uint64 `json:"max_depth_allowed"`
	// CurrentDepth counts agents, so it is the depth that the next call would have.
	CurrentDepth int          `json:"current_depth"`
	Chain        []ChainEntry `json:"chain"`
}

// ChainEntry is one agent of a chain.
type ChainEntry struct {
	AgentID           string `json:"agent_id"`
	AgentName         string `json:"agent_name"`
	InvokedAt         string `json:"invoked_at"`
	TaintAtInvocation Level  `json:"taint_at_invocation"`
	Task              string `json:"task"`
}

// Path is a [ChainRecord] before it is written out. Every logged invocation
// has one, so it copies and formats nothing.
type Path struct {
	Session, MaxDepth uint64
	Steps             []Step
}

// Step is one agent of a [Path].
type Step struct {
	AgentID, AgentName string
	InvokedAt          int64
	Taint              Level
	Task               []byte
}

func (g *Guard) pathTo(s *session) *Path {
	p := &g.sparePath
	p.Session, p.MaxDepth, p.Steps = s.handle, s.depthLimit(), slices.Grow(p.Steps[:0], s.depth+1)[:s.depth+1]
	for ; s != nil; s = s.caller {
		step := &p.Steps[s.depth]
		step.AgentID, step.AgentName, step.InvokedAt, step.Taint, step.Task = s.agent.id, s.agent.cert.AgentName, s.invokedAt, s.initial, s.task
	}
	return p
}

// checkChain judges the certificate of each agent of the chain, root first.
func (g *Guard) checkChain(s *session) *denial {
	if s.caller != nil {
		if no := g.checkChain(s.caller); no != nil {
			return no
		}
	}
	return g.checkCertificate(s.agent, s.epoch)
}

// checkCeiling checks that s may hold the taint that level would give it.
func (g *Guard) checkCeiling(s *session, level Level) *denial {
	if taint := max(s.taint, level); g.fails(Ceiling, s.agent, taint > s.ceiling()) {
		return aboveCeiling(s, s.agent, taint)
	}
	return nil
}

// ceiling is the lowest in the chain, because all that s reads flows back up it.
func (s *session) ceiling() Level {
	lowest := s.tree.ceiling
	for ; s != nil; s = s.caller {
		lowest = min(lowest, s.agent.ceiling())
	}
	return lowest
}

// depthLimit is the greatest depth that a call by s may have.
func (s *session) depthLimit() uint64 {
	lowest := s.tree.maxDepth
	for ; s != nil; s = s.caller {
		lowest = min(lowest, s.agent.cert.Delegation.MaxDelegationDepth)
	}
	return lowest
}

func (s *session) chainHas(a *agent) bool {
	for s != nil && s.agent != a {
		s = s.caller
	}
	return s != nil
}
