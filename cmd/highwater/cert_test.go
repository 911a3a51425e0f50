package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCertNew(t *testing.T) {
	project(t)
	hw(t, 0, "cert new bot --tools crm_query,send_email --actions write --ceiling confidential --invoked-by sales --depth 2 --days 90", "until 2026-08-30T10:00:00Z")
	hw(t, 0, "cert show agents/bot.yaml --json", `"owner":{"type":"team","id":"my_team"}`,
		`"integrations":["crm","email"],"actions":["write","read","send_message"],"max_classification":"CONFIDENTIAL"`,
		`"can_invoke_agents":true,"can_be_invoked_by":["sales"],"max_delegation_depth":2`)
	hw(t, 0, "cert new null")
	hw(t, 0, "cert show agents/null.yaml --json", `"agent_id":"null"`, `"integrations":[],"actions":[],"max_classification":"PUBLIC"`, `"can_invoke_agents":false`)
	for _, id := range []string{"Bot", "../../x", ".hidden", "a:\x1b#'\"", "a\u200bb"} {
		hw(t, 0, "cert new "+id)
	}
	hw(t, 0, "check --strict", "9 certificates")
}

func TestCertNewWritesNothingThatWouldHarmTheProject(t *testing.T) {
	project(t)
	if err := os.Rename("agents/sales.yaml", "agents/seller.yml"); err != nil {
		t.Fatal(err)
	}
	hw(t, 0, "keygen other")
	write(t, "revocations.yaml", "- {agent: gone, through: 2026-01-01T00:00:00Z}")
	edit(t, "policy.yaml", "channels:", "owner_limits: {my_team: {max_classification: CONFIDENTIAL}}\nchannels:")
	for line, want := range map[string]string{
		"sales":                  "seller.yml is the certificate of sales already",
		"seller":                 "exists already",
		"gone":                   "--reinstate",
		"x --tools crm":          `lists no tool "crm"`,
		"x --key other":          "lists this key for no owner",
		"x --owner you":          "would refuse",
		"x --ceiling RESTRICTED": "would refuse",
	} {
		hw(t, 1, "cert new "+line, want)
	}
	hw(t, 2, "cert new x --ceiling secret", "unknown level")
	hw(t, 2, "cert new x --days 0", "from 1 to")
	if files, _ := filepath.Glob("agents/*"); len(files) != 2 {
		t.Errorf("agents/ holds %v", files)
	}
	hw(t, 0, "cert new gone --reinstate")
}

func TestCertSignFillsInDates(t *testing.T) {
	const undated = `agent_id: x
agent_name: X
owner: {type: team, id: my_team}
capabilities: {integrations: [], actions: [], max_classification: PUBLIC}
delegation: {can_invoke_agents: false, can_be_invoked_by: [], max_delegation_depth: 0}
`
	project(t)
	for _, dates := range []string{"", "Created_At:\nexpires_at: ''\n", "expires_at: 2020-01-01T00:00:00Z\n"} {
		write(t, "agents/x.yaml", strings.ReplaceAll(dates+undated, "\n", "\r\n"))
		hw(t, 1, "cert sign agents/x.yaml", "created_at")
		hw(t, 0, "cert sign agents/x.yaml --days 60", "signed: x, valid from 2026-06-01T10:00:00Z until 2026-07-31T10:00:00Z")
		hw(t, 0, "check --strict")
	}
	write(t, "agents/x.yaml", undated)
	hw(t, 1, "check", "--days N fills in the dates")
}
