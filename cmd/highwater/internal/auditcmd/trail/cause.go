package trail

import (
	"fmt"
	"slices"
	"time"

	"highwater.example/highwater/policy"
)

// Cause is one step by which a taint travelled. The first is the read.
type Cause struct {
	Host  string       `json:"host"`
	Seq   uint64       `json:"seq"`
	Time  time.Time    `json:"time"`
	Op    string       `json:"op"`
	Agent string       `json:"agent"` // the one that got the data
	Level policy.Level `json:"level"`
	What  string       `json:"what"`

	from *Cause
}

// step describes how the record of e gave an agent data of a level, or is nil if that is PUBLIC.
func step(e *Event, from *Cause, agent string, level policy.Level, format string, args ...any) *Cause {
	if level <= policy.Public {
		return nil
	}
	return &Cause{e.Log.Name, e.Record.Seq, e.Record.Time, e.Request.Op, agent, level, fmt.Sprintf(format, args...), from}
}

func (c *Cause) level() policy.Level {
	if c == nil {
		return policy.Public
	}
	return c.Level
}

// Why returns the steps from the read that raised the taint to the denial of a
// row of e, oldest first. There are none unless taint was the ground.
func (e *Event) Why(row *Row) []*Cause {
	last := e.flow
	switch row.Code {
	case policy.WriteDown, policy.RemoteDenied:
	case policy.Ceiling:
		if returns := e.returns[row.Subject]; (row.Op == "tool" || row.Op == "batch") && returns > last.level() {
			last = step(e, nil, row.Agent, returns, "%s asked for tool %s, which returns %s data", row.Agent, row.Subject, returns)
		}
	default:
		return nil
	}
	var steps []*Cause
	for ; last != nil; last = last.from {
		steps = append(steps, last)
	}
	slices.Reverse(steps)
	return steps
}
