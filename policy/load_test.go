package policy_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"highwater.example/highwater/internal/fixture"
	. "highwater.example/highwater/policy"
)

const future = "2027-01-01T00:00:00Z"

func (w *world) load(expect, revocations string, certificates ...Certificate) {
	w.t.Helper()
	w.tell(fields{"op": "load", "policy": w.policyOf(), "certificates": certificates, "revocations": w.yaml("r: [" + revocations + "]")["r"]}, expect)
}

func (w *world) opens(agent, expect string) {
	w.t.Helper()
	w.say("open agent: %s, user: u, conversation: %[1]s%d", expect, agent, len(w.steps))
}

func agent(id string, edits ...edit) Certificate { return fixture.Agent(id, Restricted, edits...) }

func expires(at string) edit { return func(c *Certificate) { c.ExpiresAt = at } }

func TestAgentsFromFilesFollowTheFiles(t *testing.T) {
	w := newWorld(t)
	w.load("ok warnings: null, expires_at: 1798761600000", "", agent("y"), agent("x", expires(future)), agent("a"))
	session := w.open("x", 0)
	w.restart()
	w.load("ok", "", agent("y"))
	w.opens("x", "unknown_agent")
	w.opens("a", "unknown_agent")
	w.say("tool@%d tool: note", "unknown_agent", session)
	w.opens("y", "ok")
	w.opens("b", "ok")
	w.register(OK, agent("x"))
	w.load("ok", "")
	w.opens("x", "ok")
}

func TestABadCertificateDeniesOnlyItsAgent(t *testing.T) {
	w := newWorld(t)
	w.load("ok expires_at: 32472144000000, warnings: [{index: 0, agent: x, code: cert_expired}, {index: 1, code: cert_not_yet_valid}, {index: 2, code: cert_revoked}]",
		"{agent: z, through: 1780000000000}", agent("x", expires(renewal)), agent("y", created(future)), agent("z"), agent("a"))
	w.opens("x", "cert_expired")
	w.opens("y", "cert_not_yet_valid")
	w.opens("z", "cert_revoked")
	w.now += 365 * 86_400_000
	w.opens("y", "ok")
}

func TestALoadAppliesWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t)
	before := slices.Clone(w.machine.Snapshot())
	forged, undated := agent("y"), agent("y")
	forged.AgentName, undated.CreatedAt = "other", "soon"
	const revocation = "{agent: a, through: 1780000000000}"
	w.load("cert_signature index: 1, warnings: null", revocation, agent("x", expires(renewal)), forged)
	w.load("cert_signature", "{agent: y, through: 1}", forged)
	w.load("bad_request index: 0", "{agent: y, through: 1}", undated)
	w.load("cert_conflict index: 1", revocation, agent("x"), agent("x", depth(1)))
	w.load("cert_conflict index: 0", revocation, agent("b", depth(1)))
	w.load("cert_untrusted", revocation, agent("x", func(c *Certificate) { c.Owner.ID = "stranger" }))
	w.load("cert_untrusted", "", agent("x", created("1960-01-01T00:00:00Z"), func(c *Certificate) { c.Owner.ID = "stranger" }))
	w.tell(fields{"op": "load", "policy": w.policyOf(`compartments: {"**": {}}`)}, "bad_request")
	rivals := w.policyOf()
	rivals["owners"] = map[string][]string{"rival": {fixture.PublicKey("rival")}}
	w.tell(fields{"op": "load", "policy": rivals, "certificates": []Certificate{agent("b", created(renewal), func(c *Certificate) { c.Owner.ID = "rival" })}}, "cert_conflict")
	equal(t, bytes.Equal(w.machine.Snapshot(), before), true)
}

func TestTakingTrustAwayWaitsForNoFile(t *testing.T) {
	w := newWorld(t)
	forged := agent("y")
	forged.AgentName = "other"
	w.load("ok warnings: [{agent: y, code: cert_signature}]", "{agent: y, through: 1780000000000}, {agent: y, through: 1}", forged)
	w.tell(fields{"op": "load", "policy": w.policyOf("owners: {}"), "certificates": []Certificate{agent("a")}}, "ok warnings: [{code: cert_untrusted}]")
	w.opens("a", "cert_untrusted")
	w.load("ok warnings: null", "", agent("a"))
	w.opens("a", "ok")
}

func TestTheNewestCertificateWhoseTimeHasComeIsKept(t *testing.T) {
	older, newer := agent("x"), fixture.Agent("x", Public, created(renewal))
	later, latest := agent("x", created(future)), agent("x", created("2028-01-01T00:00:00Z"))
	for _, files := range [][]Certificate{{older, newer}, {newer, older}, {newer, newer}, {later, newer}, {newer, later}} {
		w, warnings := newWorld(t), "null"
		if slices.ContainsFunc(files, func(c Certificate) bool { return c.CreatedAt == future }) {
			warnings = "[{code: cert_not_yet_valid}]"
		}
		w.load("ok warnings: "+warnings, "", files...)
		w.load("ok warnings: [{code: cert_conflict}]", "", older)
		w.say("open agent: x, user: u, conversation: c, taint: INTERNAL", "ceiling")
	}
	w := newWorld(t)
	w.load("ok warnings: [{index: 0}, {index: 1}]", "", latest, later)
	w.load("ok warnings: [{index: 0}]", "", later, later)
	w.load("ok warnings: null", "", older) // one whose time has not come holds nothing back
	w.opens("x", "ok")
}

func TestALoadInPieces(t *testing.T) {
	w := newWorld(t)
	w.say("load more: true", "bad_request field: policy")
	w.tell(fields{"op": "load", "more": true, "policy": w.policyOf(), "certificates": []Certificate{agent("abandoned")}}, "ok")
	w.tell(fields{"op": "load", "more": true, "policy": w.policyOf(), "certificates": []Certificate{agent("x")}}, "ok changed: true")
	w.say("load more: true, revocations: [{agent: y, through: 1780000000000}]", "ok")
	w.opens("x", "unknown_agent")
	w.restart()
	w.tell(fields{"op": "load", "certificates": []Certificate{agent("y")}}, "ok warnings: [{index: 1, code: cert_revoked}]")
	w.opens("x", "ok")
	w.opens("abandoned", "unknown_agent")
	w.say("load", "bad_request")
}

func TestParseRevocations(t *testing.T) {
	w := newWorld(t)
	w.say(`parse revocations: [{Agent: " a ", through: " 2026-01-01 01:00:00+01:00"}, {agent: 7, through: "1970-01-01t00:00:00z"}]`,
		`ok revocations: [{agent: " a ", through: 1767225600000}, {agent: a, through: 1767225600000}, {agent: "7", through: 0}]`)
	w.say("parse revocations: []", "ok revocations: []")
	w.say(`parse revocations: [{agent: a, through: "2026-01-01"}]`, "bad_request field: revocations.0.through")
	w.say(`parse revocations: [{agent: " ", through: "2026-01-01T00:00:00Z"}]`, "bad_request field: revocations.0.agent")
}

func TestOwnerLimits(t *testing.T) {
	w := newDesk(t)
	w.use(`owner_limits: {owner: {agents: [b, "team-*"], max_classification: CONFIDENTIAL}}`)
	w.register(OK, fixture.Agent("team-1", Confidential))
	w.register(CertUntrusted, fixture.Agent("team-2", Restricted))
	w.register(CertUntrusted, fixture.Agent("other", Public))
	w.load("cert_signature", "", func() Certificate { c := agent("q"); c.AgentName = ""; return c }())
	equal(t, strings.Contains(w.say("tool@1 tool: note", "cert_untrusted")["reason"].(string), "owner_limits"), true)
	w.use("owner_limits: {owner: {agents: []}}")
	w.restart()
	w.opens("team-1", "cert_untrusted")
	w.use("owner_limits: {owner: {}}")
	w.opens("a", "ok")
}

func TestALoadCuresAFloorThatAFastClockLeft(t *testing.T) {
	c := newCall(t, Public)
	c.there = blankWorld(t, c.here.now+86_400_000)
	c.there.now = c.here.now
	equal(t, strings.Contains(c.there.accept(EnvelopeReplayed, "b", c.envelope).Reason, "clock"), true)
	c.there.load("ok", "")
	c.accept()

	c.there = blankWorld(t, c.here.now+120_000) // that much may be an honest restart
	c.there.now = c.here.now
	c.there.load("ok", "")
	c.there.accept(EnvelopeReplayed, "b", c.envelope)
}

func TestARevocationKillsTheSessionsOfADeletedCertificate(t *testing.T) {
	const revocation = "{agent: x, through: 1768000000000}"
	w := newWorld(t)
	w.load("ok", "", agent("x"))
	session := w.open("x", 0)
	w.load("ok", "")
	w.load("ok", revocation)
	later := w.say("open agent: x, user: u, conversation: later, observe_only: true", "unknown_agent waived: true")["session"]
	w.load("ok", revocation, agent("x", created(renewal)))
	w.say("tool@%d tool: note", "cert_revoked", session)
	w.say("tool@%d tool: note", "ok", later)
}

func TestALoadRefusesANewCertificatePastItsOwnersLimit(t *testing.T) {
	w := newWorld(t)
	response := w.tell(fields{"op": "load", "explain": true, "certificates": []Certificate{agent("x")},
		"policy": w.policyOf("owner_limits: {owner: {agents: [a]}}")}, "cert_untrusted index: 0")
	checks := response["checks"].([]any)
	equal(t, holds(checks[len(checks)-1], w.yaml("check: cert_untrusted, passed: false")), true)
}

func TestARevocationOfOlderCertificatesSparesSessions(t *testing.T) {
	w := newWorld(t)
	session := w.open("a", 0)
	w.say("revoke agent: a, through: 5", "ok")
	w.say("tool@%d tool: web", "ok", session)
}

func TestACertificateOlderThan1970Loads(t *testing.T) {
	w := newWorld(t)
	w.load("ok warnings: null", "", agent("x", created("1960-01-01T00:00:00Z")))
	w.opens("x", "ok")
}

func TestALoadKeepsTheFloorOfAGuardThatHasAccepted(t *testing.T) {
	c := newCall(t, Public)
	fast := blankWorld(t, c.here.now+86_400_000)
	c.there = blankWorld(t, fast.now)
	c.there.accept(OK, "b", fast.sendFrom(int(fast.open("a", 0)), "a", ""))
	c.there.now = c.here.now
	c.there.load("ok", "")
	c.there.accept(EnvelopeReplayed, "b", c.envelope)
}

func TestADeadChainIsDeniedBeforeAnythingElse(t *testing.T) {
	w := newDesk(t)
	w.say("open agent: x, user: eve, conversation: c", "unknown_agent")
	w.revoke("a")
	w.say("batch@1 calls: [{tool: note}]", "cert_revoked results: null")
	w.now += 1000
	w.register(OK, agent("a", created("2026-06-01T10:00:01Z")))
	w.say("open agent: a, user: dana, conversation: c, taint: INTERNAL", "cert_revoked changed: null")
}
