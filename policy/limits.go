package policy

// The limits on state, as docs/abi.md states them. With those on a request
// (package abi) they keep the module well inside its 4 GiB, so that no input
// can trap it by exhausting memory.
const (
	maxAgents          = 100_000
	maxSessions        = 250_000
	maxChain           = 256
	maxKeys            = 32 // each is one signature check at register
	maxHeld            = 256 << 20
	maxEnvelopes       = 250_000
	defaultInvocations = 10_000
)

// checkRoom checks that the guard can hold so many more sessions and bytes.
func (g *Guard) checkRoom(sessions, bytes int) *denial {
	switch {
	case g.fails(Limit, nil, g.sessions.live+sessions > maxSessions):
		return pastLimit(maxSessions, "live sessions", "close conversations that are over")
	case g.fails(Limit, nil, g.held+bytes > maxHeld):
		return pastLimit(maxHeld, "bytes of text for certificates and live sessions", "close conversations that are over, or shorten tasks")
	}
	return nil
}

func (g *Guard) checkRoomForAgent() *denial {
	if g.fails(Limit, nil, len(g.roster) >= maxAgents) {
		return pastLimit(maxAgents, "agents", "spread them over several guards")
	}
	return nil
}
