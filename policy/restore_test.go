package policy_test

import (
	"testing"

	"highwater.example/highwater/internal/fixture"
	. "highwater.example/highwater/policy"
)

// restore builds a guard from a policy, agents a and b, the revoked id "gone", and then the pieces.
func restore(pieces ...any) *Guard {
	return Restore(nil, func(to Store) {
		to.Begin(new(fixture.Policy()), 1<<30, 0)
		to.Agent(saved["a"])
		to.Agent(saved["b"])
		to.Agent(SavedAgent{ID: "gone"})
		for _, piece := range pieces {
			switch p := piece.(type) {
			case SavedAgent:
				to.Agent(p)
			case SavedTree:
				to.Tree(p)
			case SavedSession:
				to.Session(p)
			case func(Store):
				p(to)
			}
		}
	})
}

var (
	saved = map[string]SavedAgent{"a": savedAgent(fixture.Agent("a", Restricted)), "b": savedAgent(fixture.Agent("b", Restricted))}

	local   = SavedTree{Conversation: "c", User: "u", Label: Label{Level: Internal}}
	inbound = SavedTree{Conversation: "c", Label: Label{Level: Internal}, Ceiling: Restricted, Invocations: 1, Inbound: SavedCall{ID: "id"}}
)

func savedAgent(c Certificate) SavedAgent {
	return SavedAgent{ID: c.AgentID, Key: fixture.PublicKey("owner"), Certificate: &c, RevokedThrough: -1}
}

func at(depth int, handle uint64) SavedSession {
	return SavedSession{Agent: "a", Depth: depth, Handle: handle, Label: Label{Level: Public}, Initial: Public}
}

func TestRestoreRefusesAStateThatIsNotWhole(t *testing.T) {
	chain := func(agents int) func(Store) {
		return func(to Store) {
			for depth := range agents {
				to.Session(at(depth, uint64(depth+1)))
			}
		}
	}
	if restore(local, chain(256), inbound, at(0, 0), at(1, 300)) == nil {
		t.Fatal("a whole state is refused")
	}
	for name, pieces := range map[string][]any{
		"a bad policy":                  {func(to Store) { to.Begin(&Policy{Owners: map[string][]string{"o": {""}}}, 0, 0) }},
		"an agent twice":                {saved["a"], SavedAgent{ID: "new"}},
		"a bad time":                    {SavedAgent{ID: "x", Certificate: &Certificate{}}},
		"a last tree with no root":      {local},
		"a first tree with no root":     {inbound, local, at(0, 1)},
		"a conversation twice":          {local, at(0, 1), local, at(0, 2)},
		"a session with no tree":        {at(0, 1)},
		"a chain too long":              {local, chain(257)},
		"taint above the tree's":        {local, SavedSession{Agent: "a", Handle: 1, Label: Label{Level: Restricted}}},
		"a handle not yet issued":       {local, at(0, 1<<30+1)},
		"a handle twice":                {local, at(0, 1), at(1, 1)},
		"a callee with no handle":       {local, at(0, 1), at(1, 0)},
		"two roots":                     {local, at(0, 1), at(0, 2)},
		"a gap beneath the root":        {local, at(0, 1), at(2, 2)},
		"a gap above the root":          {inbound, at(1, 1)},
		"a root that is on other hosts": {local, SavedSession{Agent: "a", Handle: 1, Outbound: SavedCall{ID: "id"}}},
		"a call that was never made":    {SavedTree{Label: inbound.Label, Inbound: inbound.Inbound}, at(0, 0), at(1, 1)},
		"a call from nobody":            {inbound, at(0, 1)},
	} {
		if restore(pieces...) != nil {
			t.Errorf("restored %s", name)
		}
	}
}

func TestRestoreKeepsACertificateOlderThan1970(t *testing.T) {
	w := newWorld(t, fixture.Agent("a", Public, created("1960-01-01T00:00:00Z")))
	w.restart()
	w.open("a", 0)
}

func TestRestoreRefusesACertificateWithNoPolicy(t *testing.T) {
	g := Restore(nil, func(to Store) {
		to.Begin(nil, 0, 0)
		to.Agent(saved["a"])
	})
	equal(t, g, nil)
}

func TestRestoreRefusesAConversationTwice(t *testing.T) {
	busy := local
	busy.Invocations = 1
	equal(t, restore(busy, at(0, 1), busy, at(0, 2)), nil)
}
