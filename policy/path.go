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
	p := &g.path
	p.Session, p.MaxDepth, p.Steps = s.handle, g.boundsOf(s).depthLimit, slices.Grow(p.Steps[:0], s.depth+1)[:s.depth+1]
	for ; s != nil; s = s.caller {
		step := &p.Steps[s.depth]
		step.AgentID, step.AgentName, step.InvokedAt, step.Taint, step.Task = s.agent.id, s.agent.name, s.invokedAt, s.initial, s.task
	}
	return p
}
