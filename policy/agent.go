package policy

import (
	"crypto/ed25519"
	"math"
	"slices"
)

const neverRevoked = math.MinInt64

// agent is all that the guard knows of an agent id. Sessions point to it, so
// they are judged by whatever certificate is current.
type agent struct {
	id             string
	revokedThrough int64
	epoch          uint64 // counts the revocations that killed a held certificate
	credential
}

// credential is a certificate, arranged for look-ups.
type credential struct {
	cert                           *Certificate // nil if the id was only ever revoked
	key                            string       // the owner's key that verified it
	digest                         string
	trusted                        bool // the policy still lists key
	created, expires               int64
	integrations, actions, callers nameSet
	size                           int
}

func newCredential(c *Certificate) (credential, []byte, *denial) {
	created, expires, fault := c.Lifetime()
	if fault != nil {
		return credential{}, nil, (*denial)(fault)
	}
	signed := c.SignedBytes()
	const perName = 32 // two string headers: the certificate's and the set's
	names := len(c.Capabilities.Integrations) + len(c.Capabilities.Actions) + len(c.Delegation.CanBeInvokedBy)
	return credential{
		cert: c, digest: digestOf(signed), created: created, expires: expires,
		integrations: newNameSet(c.Capabilities.Integrations),
		actions:      newNameSet(c.Capabilities.Actions),
		callers:      newNameSet(c.Delegation.CanBeInvokedBy),
		size:         len(signed) + names*perName,
	}, signed, nil
}

func (c *credential) ceiling() Level { return c.cert.Capabilities.MaxClassification }

func (c *credential) sameAs(other *credential) bool {
	return c.digest == other.digest && c.cert.Signature == other.cert.Signature
}

func (g *Guard) register(c *Certificate) *denial {
	offered, signed, no := newCredential(c)
	if no != nil {
		return no
	}
	held := g.agents.find([]byte(c.AgentID))
	known := held != nil
	if !known {
		held = &agent{id: c.AgentID, revokedThrough: neverRevoked}
	}
	next := *held
	next.credential = offered

	keys := g.rules.owners[c.Owner.ID]
	if g.fails(CertUntrusted, held, len(keys) == 0) {
		return ownerUnlisted(c)
	}
	if held.trusted && held.sameAs(&offered) {
		return g.checkCertificate(held, held.epoch) // verified once already
	}
	next.key, next.trusted = signerOf(signed, c.Signature, keys), true
	if g.fails(CertSignature, held, next.key == "") {
		return badSignature(c)
	}
	if no := g.checkCertificate(&next, next.epoch); no != nil {
		return no
	}
	switch {
	case held.cert == nil:
	case g.fails(CertConflict, held, held.cert.Owner.ID != c.Owner.ID):
		return anotherOwners(held, c.Owner.ID)
	case g.fails(CertConflict, held, held.created >= next.created):
		return notNewer(held)
	}
	if no := g.checkRoom(0, next.size-held.size); no != nil {
		return no
	}
	if !known {
		if no := g.checkRoomForAgent(); no != nil {
			return no
		}
		g.enrol(held)
	}
	g.held += next.size - held.size
	*held = next
	g.decision.Changed = true
	return nil
}

// signerOf returns the key that made the signature, or "".
func signerOf(signed []byte, signature string, keys []string) string {
	raw := decodeEd25519(signature, ed25519.SignatureSize)
	for _, key := range keys {
		if verifies(key, signed, raw) {
			return key
		}
	}
	return ""
}

func (g *Guard) revoke(r *Request) *denial {
	a := g.agents.find(r.Agent)
	if a == nil {
		if no := g.checkRoomForAgent(); no != nil {
			return no
		}
		a = &agent{id: string(r.Agent), revokedThrough: neverRevoked}
		g.enrol(a)
	}
	through := max(g.now, a.created)
	if r.Through != nil {
		through = *r.Through
	}
	a.revokedThrough = max(a.revokedThrough, through)
	if a.cert != nil && a.created <= through {
		a.epoch++
	}
	g.decision.Changed = true
	return nil
}

func (g *Guard) enrol(a *agent) {
	g.agents.add(a.id, a)
	g.roster = append(g.roster, a)
}

// currentAgent returns the agent of that id, if its certificate is good now.
func (g *Guard) currentAgent(id []byte) (*agent, *denial) {
	a := g.agents.find(id)
	if g.fails(UnknownAgent, a, a == nil || a.cert == nil) {
		return nil, unknownAgent(string(id))
	}
	return a, g.checkCertificate(a, a.epoch)
}

// checkCertificate judges a's current certificate, for a session begun in epoch.
func (g *Guard) checkCertificate(a *agent, epoch uint64) *denial {
	switch {
	case g.fails(CertUntrusted, a, !a.trusted):
		return keyUnlisted(a)
	case g.fails(CertRevoked, a, a.created <= a.revokedThrough || epoch != a.epoch):
		return revoked(a, a.created)
	case g.fails(CertNotYetValid, a, g.now < a.created):
		return notYetValid(a)
	case g.fails(CertExpired, a, g.now >= a.expires):
		return expired(a)
	}
	return nil
}

// nameSet is a sorted list.
type nameSet []string

func newNameSet(names []string) nameSet {
	set := slices.Clone(names)
	slices.Sort(set)
	return set
}

func (s nameSet) has(name string) bool {
	// Most sets are short, and a scan passes over a name by its length alone.
	if len(s) <= 8 {
		for _, member := range s {
			if sameName(member, name) {
				return true
			}
		}
		return false
	}
	_, found := slices.BinarySearch(s, name)
	return found
}
