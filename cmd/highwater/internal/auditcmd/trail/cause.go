package trail

import (
	"slices"
	"time"

	"highwater.example/highwater/policy"
)

// Step is one move of one part of a label. The first of a trace is the read.
type Step struct {
	Host  string       `json:"host"`
	Seq   uint64       `json:"seq"`
	Time  time.Time    `json:"time"`
	Op    string       `json:"op"`
	Agent string       `json:"agent"` // the one that got the data
	Level policy.Level `json:"level"`
	// Part is what moved: a level, a compartment, "untrusted" or "unlabelled".
	Part string `json:"part,omitempty"`
	What string `json:"what"`
}

// cause is the move of a whole label. Its What is before, the name of a part, then after.
type cause struct {
	Step
	label         policy.Label
	before, after string
	from          history // of the source
}

func newCause(e *Event, from history, agent string, label policy.Label, before, after string) *cause {
	step := Step{Host: e.Log.Name, Seq: e.Record.Seq, Time: e.Record.Time, Op: e.Request.Op, Agent: agent, Level: label.Level}
	return &cause{step, label, before, after, from}
}

// history lists the causes that added to a label, oldest first. Causes share
// histories, so one is only ever appended to.
type history []*cause

// find returns the first cause of one part of a label, or nil.
func (h history) find(part policy.Label) *cause {
	for _, c := range h {
		switch {
		case part.Level != 0 && part.Level != c.label.Level:
		case part.FlowsTo(c.label), len(part.Compartments) > 0 && Overlap(part.Compartments[0], c.label.Compartments):
			return c
		}
	}
	return nil
}

func (h history) label() policy.Label {
	whole := policy.Label{Level: policy.Public}
	for _, c := range h {
		whole = whole.Join(c.label)
	}
	return whole
}

// trace returns the steps by which one part came, oldest first.
func (h history) trace(part policy.Label) (steps []Step) {
	for c := h.find(part); c != nil; c = c.from.find(part) {
		step := c.Step
		step.Part = LabelText(part)
		step.What = c.before + step.Part + c.after
		steps = append(steps, step)
	}
	slices.Reverse(steps)
	return steps
}

// holding is a label and its history.
type holding struct {
	Label   policy.Label
	history history
}

// add joins in a cause, and reports whether that raised the label.
func (h *holding) add(c *cause) bool {
	if h.Label.Level = max(h.Label.Level, policy.Public); c.label.FlowsTo(h.Label) {
		return false
	}
	h.Label, h.history = h.Label.Join(c.label), append(h.history, c)
	return true
}
