package report

import (
	"cmp"
	"maps"
	"slices"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/policy"
)

const (
	maxConversations = 200
	maxCodes         = 100 // far above the number that there are
)

// name identifies a conversation. The zero name gathers the denials that belong to none.
type name struct{ conversation, user string }

func nameOf(e *trail.Event) name { return name{e.Conversation, e.User} }

// survey is the first pass. It counts, and picks the conversations to draw:
// those with a denial before those without, and the latest first.
type survey struct {
	Decisions, Denials int
	// Crowded is set if more conversations matched than the page holds.
	Crowded bool

	byCode map[policy.Code]int
	ranks  map[name]rank
}

type rank struct{ denied, latest int }

func (s *survey) add(e *trail.Event, row *trail.Row) {
	s.Decisions++
	n := nameOf(e)
	r := s.ranks[n]
	if r.latest = s.Decisions; !row.Allow {
		s.Denials++
		if r.denied = 1; len(s.byCode) < maxCodes {
			s.byCode[row.Code]++
		}
	} else if n == (name{}) {
		return
	}
	if s.ranks[n] = r; len(s.ranks) >= 2*maxConversations {
		s.best()
	}
}

// best returns the conversations to draw, in order, and forgets the rest.
func (s *survey) best() []name {
	names := slices.SortedFunc(maps.Keys(s.ranks), func(a, b name) int {
		return cmp.Or(s.ranks[b].denied-s.ranks[a].denied, s.ranks[b].latest-s.ranks[a].latest)
	})
	kept := min(len(names), maxConversations)
	for _, n := range names[kept:] {
		s.Crowded = true
		delete(s.ranks, n)
	}
	return names[:kept]
}

type tally struct {
	Code  string
	Count int
}

// Codes counts the denials of each code, the most common first.
func (s *survey) Codes() (tallies []tally) {
	for code, n := range s.byCode {
		tallies = append(tallies, tally{show(string(code)), n})
	}
	slices.SortFunc(tallies, func(a, b tally) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Code, b.Code)) })
	return tallies
}
