package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/policy"
)

// conversation is what the page says of one. All its text has been through [show].
type conversation struct {
	ID, User           string
	Highest            policy.Level
	First, Last        time.Time
	Decisions, Denials int
	Steps              []*step
	Blocked            []*step

	budget    int // of steps
	manyHosts bool
	roots     []*lane
	lanes     map[int]*lane // by session ID
}

// step is one decision.
type step struct {
	Place, Who, Action, Task, Taint, Code, Reason string
	Time                                          time.Time
	Allow, ObserveOnly                            bool
	// A denial that is listed has a number, from 1, and the trace of its taint.
	Number int
	Trace  []string

	label    string
	from, to *lane // either may be nil
}

// lane is one session, with its stand-in on the calling host if it has one.
type lane struct {
	Agent, Task, Host string

	callees []*lane
	spans   []span
	live    []*trail.Session
}

// span is a run of steps, first to last, through which a lane's taint stayed the same.
type span struct {
	level       policy.Level
	first, last int
}

// LeftOut counts the decisions that are not drawn.
func (c *conversation) LeftOut() int { return c.Decisions - len(c.Steps) }

// Unlisted counts the denials that are not listed.
func (c *conversation) Unlisted() int { return c.Denials - len(c.Blocked) }

func (c *conversation) add(e *trail.Event, row *trail.Row) {
	if c.Decisions++; c.Decisions == 1 {
		c.First = row.Time
	}
	if c.Last, c.Highest = row.Time, max(c.Highest, row.Level()); !row.Allow {
		c.Denials++
	}
	// The second half of the budget is kept for what changes the picture.
	routine := row.Allow && row.TaintBefore == row.TaintAfter && e.Other == nil && e.Ended == nil
	drawn := len(c.Steps) < c.budget/2 || len(c.Steps) < c.budget && !routine
	listed := !row.Allow && len(c.Blocked) < c.budget/2
	if !drawn && !listed {
		return
	}
	s := &step{
		Place: c.place(row.Host, row.Seq), Who: show(row.Who()), Action: show(row.Action()), Task: show(row.Task),
		Taint: row.Taint(), Code: show(string(row.Code)), Reason: show(row.Reason),
		Time: row.Time, Allow: row.Allow, ObserveOnly: row.ObserveOnly, label: show(label(row)),
	}
	if listed {
		c.Blocked = append(c.Blocked, s)
		s.Number = len(c.Blocked)
		for _, cause := range e.Why(row) {
			s.Trace = append(s.Trace, show(cause.What)+" ("+c.place(cause.Host, cause.Seq)+")")
		}
		if n := len(s.Trace); n > maxTrace {
			s.Trace = slices.Concat(s.Trace[:maxTrace-2], []string{fmt.Sprintf("… %d more steps …", n-maxTrace+1)}, s.Trace[n-1:])
		}
	}
	if drawn {
		s.from, s.to = c.laneOf(e.Session), c.laneOf(e.Other)
		c.Steps = append(c.Steps, s)
		c.sample(s)
	}
}

const maxTrace = 12

func (c *conversation) place(host string, seq uint64) string {
	if !c.manyHosts {
		host = ""
	}
	return fmt.Sprintf("%s#%d", show(host), seq)
}

// label is the word above a step's mark. A line between two lanes needs none.
func label(row *trail.Row) string {
	switch row.Op {
	case "tool", "batch", "output":
		return row.Subject
	case "invoke", "send":
		if row.Allow {
			return ""
		}
		return row.Subject
	case "complete", "receive":
		if row.Allow {
			return ""
		}
	}
	return row.Op
}

// laneOf returns a session's lane, which it starts, with those above it, if need be.
func (c *conversation) laneOf(s *trail.Session) *lane {
	if s == nil {
		return nil
	}
	l := c.lanes[s.ID]
	if l == nil {
		l = &lane{Agent: show(s.Agent)}
		c.lanes[s.ID] = l
		if caller := c.laneOf(s.Caller); caller != nil {
			caller.callees = append(caller.callees, l)
		} else {
			c.roots = append(c.roots, l)
		}
	}
	if !slices.Contains(l.live, s) {
		l.live, l.Task = append(l.live, s), cmp.Or(l.Task, show(s.Task))
		if s.IsStandIn() {
			l.Host = cmp.Or(l.Host, "another host")
		} else if c.manyHosts {
			l.Host = show(s.Log.Name)
		}
	}
	return l
}

// sample carries each live lane on to the latest step.
func (c *conversation) sample(s *step) {
	at := len(c.Steps) - 1
	for _, l := range c.lanes {
		var level policy.Level
		for _, session := range l.live {
			if !session.Ended || l == s.from {
				level = max(level, session.Taint)
			}
		}
		l.live = slices.DeleteFunc(l.live, func(session *trail.Session) bool { return session.Ended || len(c.Steps) == c.budget })
		if level == 0 {
			continue
		}
		last := len(l.spans) - 1
		if last >= 0 && l.spans[last].last == at-1 {
			if l.spans[last].last = at; level <= l.spans[last].level {
				continue
			}
		}
		l.spans = append(l.spans, span{level, at, at})
	}
}
