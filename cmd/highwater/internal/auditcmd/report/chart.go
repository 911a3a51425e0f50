package report

import (
	"fmt"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/policy"
)

// In pixels. page.css has the same heights for the names beside the chart.
const (
	laneHeight = 52
	axisHeight = 26
	plotWidth  = 800 // the least that the labels count on
	minStep    = 24
	letter     = 6 // the width of one, about
	maxIndent  = 6
)

// chart is a conversation's picture: a lane for each session, callees beneath
// their callers, and a column for each step. Each x is a percentage, so that it fills its box.
type chart struct {
	Width, Height int
	Lanes         []chartLane
	Bars          []bar
	Marks         []mark
	Ticks         []tick

	steps int
	y     map[*lane]int
}

type chartLane struct {
	*lane
	Indent, Top int
}

// bar is a span. Its thickness and its caption tell the level, as its colour does.
type bar struct {
	X, Width            string
	Y, Height, CaptionY int
	Level               policy.Level
	Caption             string
}

type mark struct {
	*step
	X, Label string
	Y, ToY   int // ToY is 0 unless data went to another lane
	Level    policy.Level
}

type tick struct{ X, Label string }

// Chart lays the conversation out, or is nil if it had no session.
func (c *conversation) Chart() *chart {
	if len(c.roots) == 0 {
		return nil
	}
	ch := &chart{steps: len(c.Steps), Width: max(plotWidth, minStep*(len(c.Steps)+1)), y: map[*lane]int{}}
	ch.addLanes(c.roots, 0)
	ch.Height = axisHeight + laneHeight*len(ch.Lanes)
	for i, s := range c.Steps {
		if s.from != nil {
			ch.addMark(c.Steps, i)
		}
	}
	layout := "15:04:05"
	if c.First.YearDay() != c.Last.YearDay() {
		layout = "2 Jan 15:04"
	}
	for i := 0; i < ch.steps; i += 1 + 120/ch.stepWidth() {
		ch.Ticks = append(ch.Ticks, tick{ch.x(i), c.Steps[i].Time.Format(layout)})
	}
	return ch
}

func (ch *chart) stepWidth() int { return ch.Width / (ch.steps + 1) }

func (ch *chart) percent(steps float64) string {
	return fmt.Sprintf("%.3f%%", 100*steps/float64(ch.steps+1))
}

func (ch *chart) x(step int) string { return ch.percent(float64(step + 1)) }

func (ch *chart) addLanes(lanes []*lane, depth int) {
	for _, l := range lanes {
		top := axisHeight + laneHeight*len(ch.Lanes)
		y := top + laneHeight/2 + 1
		ch.y[l], ch.Lanes = y, append(ch.Lanes, chartLane{l, min(depth, maxIndent), top})
		for _, s := range l.spans {
			thickness, length := 4*int(s.level), max(float64(s.last-s.first), 0.4)
			caption := s.level.String()
			if int(length*float64(ch.stepWidth())) < letter*len(caption) {
				caption = caption[:3]
			}
			ch.Bars = append(ch.Bars, bar{ch.x(s.first), ch.percent(length), y - thickness/2, thickness, y + 20, s.level, caption})
		}
		ch.addLanes(l.callees, depth+1)
	}
}

func (ch *chart) addMark(steps []*step, i int) {
	s := steps[i]
	m := mark{step: s, X: ch.x(i), Y: ch.y[s.from], Level: policy.Public}
	if s.Allow && s.to != s.from {
		m.ToY = ch.y[s.to]
	}
	for _, span := range s.from.spans {
		if span.first <= i {
			m.Level = span.level
		}
	}
	// A label may spread over a neighbouring column if that has none in this lane.
	room := 2 * ch.stepWidth()
	for _, j := range [...]int{i - 1, i + 1} {
		if j >= 0 && j < len(steps) && steps[j].from == s.from && steps[j].label != "" {
			room = ch.stepWidth()
		}
	}
	m.Label = trail.Clip(s.label, room/letter)
	ch.Marks = append(ch.Marks, m)
}
