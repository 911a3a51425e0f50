package policy_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"highwater.example/highwater/host/sign"
	"highwater.example/highwater/internal/fixture"
	. "highwater.example/highwater/policy"
)

func TestRegisterDenials(t *testing.T) {
	w := newWorld(t)
	stranger := func(c *Certificate) { c.Owner.ID = "stranger" }
	w.register(CertUntrusted, fixture.Agent("x", Public, stranger))

	good := fixture.Agent("x", Public)
	for _, signature := range []string{"", "ed25519:", good.Signature + "\n", good.Signature[8:], fixture.Agent("y", Public).Signature} {
		forged := good
		forged.Signature = signature
		w.register(CertSignature, forged)
	}
	w.register(CertNotYetValid, fixture.Agent("x", Public, created("2026-06-01T10:00:00.001Z")))
	w.register(CertExpired, fixture.Agent("x", Public, func(c *Certificate) { c.ExpiresAt = "2026-06-01T10:00:00.0009Z" }))
	w.register(BadRequest, fixture.Agent("x", Public, created("2026-01-01")))
	w.register(BadRequest, fixture.Agent("x", Public, func(c *Certificate) { c.ExpiresAt = "never" }))
	w.ask(UnknownAgent, req{Op: "open", Agent: "x", User: "u", Conversation: "c"})

	w.configure(func(p *Policy) {
		p.Owners["stranger"] = []string{fixture.PublicKey("other"), fixture.PublicKey("stranger")}
	})
	w.register(CertConflict, fixture.Agent("a", Public, stranger, created(renewal)))
	w.register(CertConflict, fixture.Agent("a", Public))
	w.register(CertConflict, fixture.Agent("a", Restricted, created("2025-01-01T00:00:00Z")))
	w.register(OK, fixture.Agent("a", Restricted))
	w.register(OK, fixture.Agent("x", Public, stranger, created("2026-06-01T10:00:00.0009Z")))
}

func TestAHeldSignatureDoesNotVouchForOtherContent(t *testing.T) {
	w := newWorld(t, fixture.Agent("a", Public))
	forged := fixture.Agent("a", Public)
	forged.Capabilities.MaxClassification = Restricted
	w.register(CertSignature, forged)
	forged = fixture.Agent("a", Public)
	forged.Signature = fixture.Agent("b", Public).Signature
	w.register(CertSignature, forged)
}

func TestKeyRotation(t *testing.T) {
	w := newWorld(t)
	root := w.open("a", Internal)
	w.configure(func(p *Policy) { p.Owners["owner"] = []string{fixture.PublicKey("next")} })
	w.restart()
	w.ask(CertUntrusted, req{Op: "output", Session: root, Channel: "chat"})
	w.register(CertSignature, fixture.Agent("a", Restricted))

	renewed, err := sign.Certificate(fixture.Agent("a", Restricted, created(renewal)), fixture.Key("next"))
	w.must(err)
	w.register(OK, renewed)
	equal(t, w.ask(OK, req{Op: "output", Session: root, Channel: "chat"}).Taint, Internal)
}

func TestRevocation(t *testing.T) {
	w := newWorld(t)
	root := w.open("a", Internal)
	w.revoke("a")
	w.register(CertRevoked, fixture.Agent("a", Restricted))
	w.register(CertRevoked, fixture.Agent("a", Restricted, created("2026-06-01T10:00:00Z")))
	w.ask(OK, req{Op: "revoke", Agent: "a", Through: new(int64(0))}) // never narrows
	w.ask(CertRevoked, req{Op: "open", Agent: "a", User: "u", Conversation: "new"})

	w.now++
	w.register(OK, fixture.Agent("a", Restricted, created("2026-06-01T10:00:00.001Z")))
	w.restart()
	w.ask(CertRevoked, req{Op: "output", Session: root, Channel: "chat"})
	equal(t, w.ask(CertRevoked, req{Op: "open", Agent: "a", User: "u", Conversation: "with a"}).Session, root)
	root = w.ask(OK, req{Op: "reset", Session: root, User: "u"}).Session
	w.ask(OK, req{Op: "output", Session: root, Channel: "blog"})

	// An old revocation, loaded again, spares the sessions of a newer certificate.
	w.ask(OK, req{Op: "revoke", Agent: "a", Through: new(w.now - 1)})
	w.ask(OK, req{Op: "output", Session: root, Channel: "blog"})
}

func TestRevocationBeforeRegistration(t *testing.T) {
	w := newWorld(t)
	w.revoke("x")
	w.restart()
	w.ask(UnknownAgent, req{Op: "open", Agent: "x", User: "u", Conversation: "c"})
	w.register(CertRevoked, fixture.Agent("x", Public))
}

func TestRevocationCoversACertificateAheadOfTheClock(t *testing.T) {
	w := newWorld(t)
	w.now = 0
	w.revoke("a")
	w.now = fixture.Now.UnixMilli()
	w.ask(CertRevoked, req{Op: "open", Agent: "a", User: "u", Conversation: "c"})
}

func TestEveryOperationJudgesTheWholeChain(t *testing.T) {
	for _, r := range []req{
		{Op: "tool", Tool: "web"}, {Op: "output", Channel: "chat"}, {Op: "observe", Level: Public}, {Op: "invoke", Agent: "d"},
		{Op: "complete"}, {Op: "message", To: 2}, batch("web"), sendTo("c", "d"),
	} {
		w := newWorld(t, fixture.Agent("a", Restricted, func(c *Certificate) { c.ExpiresAt = "2026-06-02T00:00:00Z" }))
		r.Session = w.invoke(w.open("a", 0), "b", "c")
		w.revoke("b")
		w.now += 24 * time.Hour.Milliseconds()
		w.ask(CertExpired, r) // the root's fault comes first
	}
}

func TestLongAllowlist(t *testing.T) {
	w := newWorld(t, fixture.Agent("b", Public, func(c *Certificate) { c.Delegation.CanBeInvokedBy = strings.Split("z y x a w v u t s r", " ") }))
	w.invoke(w.open("a", 0), "b")
	w.ask(NotAllowed, req{Op: "invoke", Session: w.open("c", 0), Agent: "b"})
}

func TestBadPolicyChangesNothing(t *testing.T) {
	w := newWorld(t)
	key := fixture.PublicKey("owner")
	for field, p := range map[string]Policy{
		"policy.owners.o":                 {Owners: map[string][]string{"o": {key[8:]}}},
		"policy.owners.p":                 {Owners: map[string][]string{"p": {key + "\n"}}},
		"policy.owners.q":                 {Owners: map[string][]string{"q": {"ed25519:" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", 31)))}}},
		"policy.remote.r.hosts":           {Remote: map[string]Remote{"r": {Hosts: []string{"ed25519:AAAA"}}}},
		"policy.remote.r.without_receipt": {Remote: map[string]Remote{"r": {Hosts: []string{key}, WithoutReceipt: "allow"}}},
		"policy.recipients.a@x":           {Recipients: map[string]Level{"A@x": Public, "a@x": Public}},
		"policy.channels.c.level":         {Channels: map[string]Channel{"c": {}}},
	} {
		equal(t, w.ask(BadRequest, req{Op: "configure", Policy: p}).Field, field)
	}
	w.ask(Limit, req{Op: "configure", Policy: Policy{Owners: map[string][]string{"o": slices.Repeat([]string{key}, 33)}}})
	w.ask(OK, req{Op: "tool", Session: w.open("a", 0), Tool: "web"})
}

func TestSignedBytes(t *testing.T) {
	c := Certificate{
		AgentID: "\"\\\b\t\n\v\f\r\x00\x1f\x7f", AgentName: "<é\u2028🐟>", CreatedAt: "c", ExpiresAt: "e", Signature: "left out",
		Owner:        Owner{Type: "t", ID: "i", OrgID: new("")},
		Capabilities: Capabilities{Integrations: []string{"z", "a"}, MaxClassification: Internal},
		Delegation:   Delegation{MaxDelegationDepth: 1 << 53},
	}
	equal(t, string(c.SignedBytes()), "highwater-cert-v1\n"+`{"agent_id":"\"\\\b\t\n\u000b\f\r\u0000\u001f`+"\x7f"+`","agent_name":"<é`+"\u2028"+
		`🐟>","capabilities":{"actions":[],"integrations":["z","a"],"max_classification":"INTERNAL"},"created_at":"c",`+
		`"delegation":{"can_be_invoked_by":[],"can_invoke_agents":false,"max_delegation_depth":`+strconv.FormatInt(1<<53, 10)+
		`},"expires_at":"e","owner":{"id":"i","org_id":"","type":"t"}}`)
}

// Each y here is shown to be forgeable before the policy must refuse it.
func TestKeysThatAnyoneCanSignForAreRefused(t *testing.T) {
	w := newWorld(t)
	forgery := append([]byte{1}, make([]byte, 63)...) // R is the identity, and S is 0
	for _, y := range []string{
		strings.Repeat("00", 32), "01" + strings.Repeat("00", 31),
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05", "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
		"ec" + strings.Repeat("ff", 30) + "7f", "ed" + strings.Repeat("ff", 30) + "7f", "ee" + strings.Repeat("ff", 30) + "7f",
	} {
		for _, sign := range []byte{0, 0x80} {
			key, err := hex.DecodeString(y)
			w.must(err)
			key[31] |= sign
			forged := false
			for message := 0; message < 100 && !forged; message++ {
				forged = ed25519.Verify(key, []byte{byte(message)}, forgery)
			}
			equal(t, forged, true)
			w.ask(BadRequest, req{Op: "configure", Policy: Policy{Owners: map[string][]string{"o": {"ed25519:" + base64.StdEncoding.EncodeToString(key)}}}})
		}
	}
}
