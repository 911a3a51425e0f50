package policy

import (
	"strconv"
	"strings"
)

// This file words the denials: who and which levels were involved, and what
// would help. It decides nothing.

// deny joins the parts of a reason. One call, where + would inline many, keeps the module small.
//
//go:noinline
func deny(code Code, parts ...string) *denial {
	return &denial{Code: code, Reason: strings.Join(parts, "")}
}

// show quotes a name unless it is plain. Models choose some names, and reasons reach terminals.
func show(name string) string {
	plain := name != ""
	for i := range len(name) {
		plain = plain && ' ' < name[i] && name[i] <= '~' && name[i] != '"'
	}
	if plain {
		return name
	}
	return strconv.Quote(name)
}

func (a *agent) String() string { return show(a.id) }

func (s *session) String() string { return show(s.agent.id) }

func (s *session) path() string {
	names := make([]string, s.depth+1)
	for ; s != nil; s = s.caller {
		names[s.depth] = s.String()
	}
	return strings.Join(names, " -> ")
}

func count(n uint64) string { return strconv.FormatUint(n, 10) }

func badField(field, problem string) *denial {
	return &denial{Code: BadRequest, Reason: show(field) + ": " + problem, Field: field}
}

func pastLimit(limit uint64, what, help string) *denial {
	return deny(Limit, "the guard holds at most ", count(limit), " ", what, "; ", help)
}

func tooManyInvocations(limit uint64) *denial {
	return deny(Limit, "the conversation has used all its ", count(limit), " invocations; look for agents that call back and forth, or raise limits.invocations in the policy")
}

func unknownSession(handle uint64) *denial {
	return deny(UnknownSession, "session ", count(handle), " has ended or never began; open the conversation again")
}

func unknownAgent(id string) *denial {
	return deny(UnknownAgent, show(id), " has no certificate here; register one")
}

func ownerUnlisted(c *Certificate) *denial {
	return deny(CertUntrusted, "the policy lists no key for ", show(c.Owner.ID), ", the owner of ", show(c.AgentID), "; add it under owners")
}

func badSignature(c *Certificate) *denial {
	return deny(CertSignature, "no key that the policy lists for ", show(c.Owner.ID), " signed ", show(c.AgentID), "'s certificate as it stands; sign it again")
}

func keyUnlisted(a *agent) *denial {
	return deny(CertUntrusted, "the policy no longer lists the key of ", show(a.cert.Owner.ID), " that signed ", a.String(), "'s certificate; issue a newer one with a listed key")
}

func revoked(a *agent, created int64) *denial {
	if created <= a.revokedThrough {
		return deny(CertRevoked, a.String(), "'s certificates created up to ", formatTime(a.revokedThrough), " are revoked; issue a newer one")
	}
	return deny(CertRevoked, a.String(), " was revoked while this session was live; end the session and start another")
}

func notYetValid(a *agent) *denial {
	return deny(CertNotYetValid, a.String(), "'s certificate is not valid until ", a.cert.CreatedAt, "; wait, or check the clock")
}

func expired(a *agent) *denial {
	return deny(CertExpired, a.String(), "'s certificate expired at ", a.cert.ExpiresAt, "; renew it")
}

func anotherOwners(a *agent, owner string) *denial {
	return deny(CertConflict, a.String(), " belongs to ", show(a.cert.Owner.ID), ", not ", show(owner), "; choose another agent_id")
}

func notNewer(a *agent) *denial {
	return deny(CertConflict, "a different certificate of ", a.String(), " is held, created at ", a.cert.CreatedAt, "; give the new one a later created_at")
}

func conversationConflict(id []byte) *denial {
	return deny(ConversationConflict, "conversation ", show(string(id)), " is another user's or another agent's; choose another id")
}

func resetByCallee(s *session) *denial {
	return deny(ResetForbidden, s.String(), " was called by ", s.caller.String(), "; only the user can reset, at the conversation's root")
}

func resetByStranger(user []byte) *denial {
	return deny(ResetForbidden, "the conversation is not ", show(string(user)), "'s; only its own user can reset it")
}

func closeByCallee(s *session) *denial {
	return deny(NotAllowed, s.String(), " was called by ", s.caller.String(), "; complete it, or close the root")
}

func noCaller(s *session) *denial {
	return deny(NoCaller, s.String(), " has no caller on this host; close it instead")
}

func cannotInvoke(caller *session, callee *agent) *denial {
	return deny(CannotInvoke, caller.String(), " may not call ", callee.String(), " or any other agent; its certificate needs can_invoke_agents")
}

func cycle(caller *session, callee *agent) *denial {
	return deny(Cycle, callee.String(), " is already in the chain ", caller.path(), "; return the result to it instead")
}

func notACaller(caller *session, callee *agent) *denial {
	return deny(NotAllowed, callee.String(), " does not take calls from ", caller.String(), "; its owner can add that to can_be_invoked_by")
}

// aboveCeiling blames the lowest of a and the chain of s, which may be nil.
func aboveCeiling(s *session, a *agent, taint Level) *denial {
	who, ceiling := a.String(), a.ceiling()
	for at := s; at != nil; at = at.caller {
		if at.agent.ceiling() < ceiling {
			who, ceiling = at.String(), at.agent.ceiling()
		}
	}
	if s != nil && s.tree.ceiling < ceiling {
		who, ceiling = "the remote caller", s.tree.ceiling
	}
	state := " is below the session's taint "
	if s != nil && s.taint < taint {
		state = " is below the data's level "
	}
	flow := ""
	if who != a.String() {
		flow = ", and all that " + a.String() + " reads flows back to it"
	}
	return deny(Ceiling, who, "'s ceiling ", ceiling.String(), state, taint.String(), flow,
		"; use agents cleared for ", taint.String(), ", or have the user reset the conversation and leave that data out")
}

func tooDeep(caller *session, callee *agent) *denial {
	limit, who := caller.depthLimit(), "the remote caller"
	for s := caller; s != nil; s = s.caller {
		if s.agent.cert.Delegation.MaxDelegationDepth == limit {
			who = s.String()
		}
	}
	return deny(Depth, caller.path(), " -> ", callee.String(), " would be depth ", count(uint64(caller.depth)+1), ", past ", who, "'s limit of ", count(limit),
		"; call it from higher in the chain, or raise max_delegation_depth")
}

func notAdjacent(s, to *session) *denial {
	return deny(NotAllowed, s.String(), " and ", to.String(), " are not caller and callee; pass the message through their caller")
}

func messageAcrossHosts(s, to *session) *denial {
	return deny(NotAllowed, s.String(), " and ", to.String(), " are on different hosts; only an envelope or a receipt carries taint between them")
}

func unlisted(code Code, kind string, name []byte) *denial {
	return deny(code, "the policy does not list the ", kind, " ", show(string(name)), ", so no agent may use it; add it under ", kind, "s")
}

func incapable(a *agent, to *destination) *denial {
	return deny(Capability, to.kind, " ", show(to.name), " needs the integration ", show(to.integration), " and the action ", show(to.action),
		"; ", a.String(), "'s owner must put both in its certificate")
}

func writeDown(s *session, to *destination, level Level, recipient []byte) *denial {
	before, after := "", ""
	if recipient != nil {
		before = "recipient " + show(string(recipient)) + " of "
	} else if level < to.level {
		after = " with no recipient named"
	}
	taint := s.taint.String()
	return deny(WriteDown, s.String(), "'s taint ", taint, " is above ", before, to.kind, " ", show(to.name), after, ", which is ", level.String(),
		"; choose a destination cleared for ", taint, ", or have the user reset the conversation")
}

func someDenied(s *session, denied, calls int) *denial {
	return deny(SomeDenied, count(uint64(denied)), " of ", s.String(), "'s ", count(uint64(calls)), " tool calls were denied; see each result")
}

func noHosts(a *agent) *denial {
	return deny(UnknownHost, "the policy lists no host for ", a.String(), "; add its host's key under remote")
}

func hostUnlisted(e *Envelope) *denial {
	return deny(UnknownHost, "the host ", show(e.Key), " may not speak for ", show(e.caller()), "; list it under remote if it should")
}

func badEnvelope(code Code, problem string) *denial { return deny(code, "the envelope ", problem) }

func notRemote(s *session) *denial {
	return deny(NotAllowed, s.String(), " was not called on another host; complete it instead")
}

func notAccepted(s *session) *denial {
	return deny(NoCaller, s.String(), " was not called from another host, so it has no envelope to answer")
}

func noReceipt(a *agent) *denial {
	return deny(ReceiptMissing, a.String(), "'s result came with no receipt, so its level is unknown and it is withheld; guard that agent's host")
}

func badReceipt(a *agent, problem string) *denial {
	return deny(ReceiptInvalid, "the receipt of ", a.String(), "'s result ", problem, ", so the result is withheld; call again")
}

func remoteDenied(a *agent, code Code) *denial {
	return deny(RemoteDenied, "the guard of ", a.String(), "'s host answered ", show(string(code)), "; its audit log has the reason")
}
