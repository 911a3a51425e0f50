package main

import (
	"os"
	"testing"
)

func TestCheckWarnsAndFailsOnlyIfStrict(t *testing.T) {
	for _, c := range []struct{ file, old, with, want string }{
		{"policy.yaml", "[to, cc, bcc]", `[to, "cc "]`, `"cc " has spaces around it`},
		{"policy.yaml", "cfo@acme.example:", `" cfo@acme.example":`, `" cfo@acme.example" has spaces around it`},
		{"policy.yaml", "channels:", "remote: {ghost: {hosts: []}}\nchannels:", `"ghost" names no agent`},
		{"revocations.yaml", "", "- {agent: analyst, through: 2999-01-01T00:00:00Z}", "analyst.yaml:4: warning: created_at: analyst's certificates created up to"},
		{"revocations.yaml", "", "- {agent: slaes, through: 2999-01-01T00:00:00Z}", "nothing is revoked"},
		{"revoked.yaml", "", "- {agent: analyst, through: 2999-01-01T00:00:00Z}", "hosts do not read this"},
	} {
		t.Run(c.want, func(t *testing.T) {
			project(t)
			edit(t, c.file, c.old, c.with)
			hw(t, 0, "check", c.want, "0 errors, 1 warning")
			hw(t, 1, "check --strict --json", `"ok":false`, `"severity":"warning"`)
		})
	}
}

func TestCheckWarnsOfAProjectWithoutAgents(t *testing.T) {
	project(t)
	if err := os.RemoveAll("agents"); err != nil {
		t.Fatal(err)
	}
	hw(t, 0, "check", "every agent is denied", "0 errors, 1 warning")
}
