package policy

func (g *Guard) noHosts(a *agent) *Outcome {
	return g.deny(UnknownHost, "the policy lists no host for ", a.String(), "; add its host's key under remote")
}

func (g *Guard) hostUnlisted(e *Envelope) *Outcome {
	return g.deny(UnknownHost, "the host ", show(e.Key), " may not speak for ", show(e.caller()), "; list it under remote if it should")
}

func (g *Guard) badEnvelope(code Code, problem string) *Outcome {
	return g.deny(code, "the envelope ", problem)
}

func (g *Guard) notRemote(s *session) *Outcome {
	return g.deny(NotAllowed, s.String(), " was not called on another host; complete it instead")
}

func (g *Guard) notAccepted(s *session) *Outcome {
	return g.deny(NoCaller, s.String(), " was not called from another host, so it has no envelope to answer")
}

func (g *Guard) noReceipt(a *agent) *Outcome {
	return g.deny(ReceiptMissing, a.String(), "'s result came with no receipt, so its level is unknown and it is withheld; guard that agent's host")
}

func (g *Guard) badReceipt(a *agent, problem string) *Outcome {
	return g.deny(ReceiptInvalid, "the receipt of ", a.String(), "'s result ", problem, ", so the result is withheld; call again")
}

func (g *Guard) remoteDenied(a *agent, code Code) *Outcome {
	return g.deny(RemoteDenied, "the guard of ", a.String(), "'s host answered ", show(string(code)), "; its audit log has the reason")
}

func (g *Guard) beforeMemory() *Outcome {
	if g.replays.floor > g.now+clockSkew {
		return g.badEnvelope(EnvelopeReplayed, "is older than this guard's memory, which begins at "+formatTime(g.replays.floor)+
			", in the future: this host's clock was fast, or is slow now; set it and load the project again, or wait until then")
	}
	return g.badEnvelope(EnvelopeReplayed, "is older than this guard's memory, so it may be a replay; send the call again")
}
