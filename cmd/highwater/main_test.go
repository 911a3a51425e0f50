package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"highwater.example/highwater/internal/fixture"
)

// hw runs a command line, checks its exit code and output, and returns the output.
func hw(t *testing.T, code int, line string, parts ...string) string {
	t.Helper()
	var out strings.Builder
	a := app{stdout: &out, stderr: &out, now: fixture.Now}
	if got := a.main(strings.Fields(line)); got != code {
		t.Fatalf("%s: exit %d, want %d\n%s", line, got, code, &out)
	}
	for _, part := range parts {
		if !strings.Contains(out.String(), part) {
			t.Errorf("%s: no %q in\n%s", line, part, &out)
		}
	}
	return out.String()
}

func project(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	hw(t, 0, "init")
}

// edit replaces old in a file, which need not exist, and returns the new text.
func edit(t *testing.T, path, old, with string) string {
	t.Helper()
	before, _ := os.ReadFile(path)
	text := strings.Replace(string(before), old, with, 1)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestStarterWorksAndIsNeverOverwritten(t *testing.T) {
	project(t)
	hw(t, 0, "check --strict")
	hw(t, 0, "run --explain", "0 surprises", "FAILED write_down")
	hw(t, 0, "cert show agents/sales.yaml --json", `"agent_id":"sales"`)
	hw(t, 1, "init", "exists already")
	hw(t, 1, "keygen keys/owner.key", "exists already")
	hw(t, 0, "pubkey new", hw(t, 0, "keygen new"))
	if info, err := os.Stat("new"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key is not private: %v, %v", info, err)
	}
	hw(t, 2, "check --strikt", "strikt")
	hw(t, 2, "cert")
}

func TestAKeyGivenAsAnArgumentIsNeverEchoed(t *testing.T) {
	project(t)
	key := edit(t, "keys/owner.key", "", "")
	body := strings.Split(key, "\n")[1]
	for _, before := range []string{"", "pubkey", "cert sign", "cert sign agents/sales.yaml --key", "audit verify"} {
		for _, given := range [][]string{{key}, strings.Fields(key)} { // with quotes and without
			var out strings.Builder
			a := app{stdout: &out, stderr: &out, now: fixture.Now}
			if code := a.main(append(strings.Fields(before), given...)); code != 2 || strings.Contains(out.String(), body) {
				t.Errorf("%s: exit %d\n%s", before, code, &out)
			}
		}
	}
}

func TestCheckNamesEveryFaultyFile(t *testing.T) {
	project(t)
	hw(t, 1, "check --strict --at 2027-05-20", "expires within 30 days")
	edit(t, "revocations.yaml", "", "- {agent: slaes, through: 2026-01-01T00:00:00Z}")
	edit(t, "agents/analyst.yaml", "[sales]", "[boss]")
	hw(t, 1, "check", `"slaes" names no agent`, `"boss" names no agent`, "analyst.yaml:18: error: signature")
	edit(t, "policy.yaml", "accepts: PUBLIC", "acepts: PUBLIC")
	edit(t, "agents/sales.yaml", "CONFIDENTIAL", "SECRET")
	hw(t, 1, "check", `policy.yaml:14: error: tools.web_search: unknown field "acepts"`, "sales.yaml:13: error: capabilities.max_classification")
}

func TestRenewalIsNewerAndUndoesNoRevocation(t *testing.T) {
	project(t)
	hw(t, 0, "cert sign agents/sales.yaml", "unchanged")
	edit(t, "agents/sales.yaml", "Sales Assistant", "Seller # kept")
	hw(t, 0, "cert sign agents/sales.yaml", "from 2026-06-01T10:00:00.001Z")
	hw(t, 0, "cert verify agents/sales.yaml --at 2026-06-02")
	if text := edit(t, "agents/sales.yaml", "", ""); !strings.Contains(text, "# kept") {
		t.Errorf("a comment is lost:\n%s", text)
	}
	edit(t, "revocations.yaml", "", `- {agent: " analyst ", through: 2026-06-01T10:00:00Z}`)
	hw(t, 1, "run --at 2026-06-02", "expected ok, got cert_revoked")
	hw(t, 1, "cert sign agents/analyst.yaml --days 90", "--reinstate")
	hw(t, 0, "cert sign agents/analyst.yaml --reinstate")
	hw(t, 0, "run --at 2026-06-02")
	hw(t, 1, "run --at 2030-01-01", "expected ok, got cert_expired")
}

func TestOwnersOwnKeys(t *testing.T) {
	project(t)
	tool := func(name string, args ...string) {
		if _, err := exec.LookPath(name); err != nil {
			t.Skip(err)
		}
		if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
	}
	tool("ssh-keygen", "-t", "ed25519", "-a", "1", "-N", "open sesame", "-f", "locked")
	tool("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "held")
	tool("openssl", "genpkey", "-algorithm", "ed25519", "-out", "pkcs8")
	for _, key := range []string{"locked", "held.pub", "pkcs8"} {
		edit(t, "policy.yaml", "my_team: [", `my_team: ["`+strings.TrimSpace(hw(t, 0, "pubkey "+key))+`", `)
	}
	const sign = "cert sign agents/sales.yaml --key "
	edit(t, "pass", "", "open sesame\r\n")
	hw(t, 1, sign+"locked", "--passphrase-file")
	hw(t, 1, sign+"locked --passphrase-file policy.yaml", "does not open")
	hw(t, 1, sign+"held.pub", "ssh-agent does not hold")

	agent := exec.Command("ssh-agent", "-D", "-a", "sock")
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = agent.Process.Kill(), agent.Wait() }()
	t.Setenv("SSH_AUTH_SOCK", "sock")
	for tries := 0; tries < 200 && exec.Command("ssh-add", "held").Run() != nil; tries++ {
		time.Sleep(50 * time.Millisecond)
	}
	for _, key := range []string{"locked --passphrase-file pass", "held.pub", "pkcs8"} {
		hw(t, 0, sign+key, "renewed")
		hw(t, 0, "cert verify agents/sales.yaml --at 2026-06-02")
	}
}

func TestScenarios(t *testing.T) {
	project(t)
	edit(t, "s.yaml", "", `steps:
- {op: open, agent: sales, user: u, note: "\e[2J\u202e"}
- {op: invoke, session: sales, agent: analyst, as: helper}
- {op: observe, session: helper, level: restricted, withhold: yes, expect: ceiling, expect_taint: public}
- {op: batch, session: helper, calls: [{tool: wiki_search, expect: ok}, {tool: web_search, expect: ok}]}
- {op: message, session: helper, to: sales, expect: ok}
- {op: chain, session: sales, expect_taint: INTERNAL}
- {op: configure, file: policy.yaml, expect: ok}
- {op: revoke, agent: analyst}
- {op: register, file: agents/analyst.yaml, expect: cert_revoked}
- {op: clock, advance: 400d}
- {op: output, session: sales, channel: chat, expect: cert_expired}
- {op: close, session: sales, expect_taint: INTERNAL}
`)
	hw(t, 0, "run s.yaml", `\x1b[2J\u202e`)
	hw(t, 0, "run s.yaml --json", `\u001b[2J\u202e`)
	for _, c := range [][3]string{
		{"withhold", "withold", `s.yaml:4: unknown field "withold"`},
		{"restricted", "secret", `unknown level "SECRET"`},
		{"ceiling", "cieling", `unknown code "cieling"`},
		{"to: sales", "to: nobody", `session "nobody"`},
		{"400d", "4d", "s.yaml:12: SURPRISE: expected cert_expired, got ok"},
	} {
		edit(t, "s.yaml", c[0], c[1])
		hw(t, 1, "run s.yaml", c[2])
		edit(t, "s.yaml", c[1], c[0])
	}
}
