package policy

import (
	"encoding/binary"
	"slices"
)

// A person may let one call through. No label changes because of it.

const theUser = "$user"

// approvers is a section of [Approvers], arranged for look-ups.
type approvers struct {
	people        directory
	user, highest Level
}

func (b *breach) codes() (codes []Code) {
	for i, fails := range [...]bool{b.writeDown, b.compartment, b.untrusted} {
		if fails {
			codes = append(codes, [...]Code{WriteDown, Compartment, Untrusted}[i])
		}
	}
	return codes
}

// offerTicket gives a denial its ticket, if an approval could let the call through.
func (g *Guard) offerTicket(s *session, e *exit, denied *Outcome) {
	if denied.Code != WriteDown && denied.Code != Compartment && denied.Code != Untrusted || !e.identified() {
		return
	}
	t := s.tree
	held, arrives := g.counted(t, &s.label), g.counted(t, e.arrives())
	whole := held.Join(*arrives)
	if held.above(e.to.approvers.highest) || !coversAll(t.scope, whole.Compartments) || e.to.isTool && whole.above(g.boundsOf(s).ceiling) {
		return
	}
	b := g.breachOf(t, held, e)
	denied.Ticket, denied.Waives = ticketFor(s, held, e), b.codes()
	denied.Reason = append(denied.Reason, approvalRemedy...)
}

// identified reports whether the request says exactly what would leave.
func (e *exit) identified() bool {
	if e.to.isTool {
		return e.call.Arguments != nil
	}
	return e.call.Digest != nil
}

// ticketFor holds no handle or time, so it survives a pause and a move to another worker.
func ticketFor(s *session, held *Label, e *exit) string {
	b := []byte("highwater-ticket-v1\n")
	add := func(texts ...string) {
		b = binary.BigEndian.AppendUint32(b, uint32(len(texts)))
		for _, text := range texts {
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(text))), text...)
		}
	}
	add(s.tree.conversation, s.tree.user, s.agent.id, e.to.kind(), e.to.name, e.call.digest(), held.Level.String())
	add(held.Compartments...)
	if add(); held.Untrusted {
		add("untrusted")
	}
	for _, name := range e.call.Recipients {
		add("recipient", string(name))
	}
	return digestOf(b)
}

// digest is that of the whole arguments or message. The host's is taken if it
// gives one: it hashes faster, and the audit log keeps only part of the arguments.
func (c *Call) digest() string {
	if c.Digest == nil {
		return digestOf(c.Arguments)
	}
	return string(c.Digest)
}

// approves reports whether the request's approval is for this call, from someone who may give it.
func (g *Guard) approves(s *session, held *Label, e *exit) bool {
	by, list := e.call.Approved.By, e.to.approvers
	if by == "" || by == theUser || by[0] == '*' || !e.identified() || e.call.Approved.Ticket != ticketFor(s, held, e) {
		return false
	}
	level, isUser := list.people.levelOf([]byte(personKey(by)), false, 0), by == s.tree.user
	if isUser {
		level = max(level, list.user)
	}
	return !held.above(level) && (isUser || !slices.ContainsFunc(held.Compartments, func(compartment string) bool {
		return !clearsRecipient(g.rules.clearances.of(compartment), []byte(lowerText(by)), false)
	}))
}

// personKey ignores the case of an address, as recipients do, and of no other id.
func personKey(id string) string {
	if slices.Contains([]byte(id), '@') {
		return lowerText(id)
	}
	return id
}
