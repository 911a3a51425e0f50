package main

import (
	"encoding/json"
	"strings"
	"testing"

	"highwater.example/highwater/cmd/highwater/internal/analyze"
)

// desk is the project of docs/guide.md.
func desk(t *testing.T) { follow(t, "guide.md") }

func TestAnalyzeAnswersItsThreeQuestions(t *testing.T) {
	desk(t)
	edit(t, "policy.yaml", "channels:\n", "  vault: {integration: web, action: read, accepts: PUBLIC, returns: RESTRICTED}\n"+
		"  fax: {integration: fax, action: read, accepts: PUBLIC, returns: PUBLIC}\nchannels:\n")
	hw(t, 0, "cert new orphan --invoked-by reader")
	var r analyze.Report
	if err := json.Unmarshal([]byte(hw(t, 0, "analyze --json")), &r); err != nil {
		t.Fatal(err)
	}
	reached := func(flows []analyze.Flow) (names string) {
		for _, f := range flows {
			names += " " + f.To.Name
		}
		return names
	}
	for got, want := range map[string]string{
		r.Compartments[0].Data + reached(r.Compartments[0].Flows): "customer:* get_order refund send_email chat",
		r.Levels[2].Data + reached(r.Levels[2].Flows):             "RESTRICTED",
		"untrusted" + reached(r.Injection.Calls):                  "untrusted get_order read_page refund chat",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	hw(t, 0, "analyze", `read_page -> desk -> refund {"amount":"20","customer_id":"x"}`, "It cannot call: send_email",
		"agent orphan: none of the callers", "tool fax: no valid certificate grants", "tool vault: it returns more than the ceiling")
	hw(t, 0, "analyze --at 2030-01-01", "warning: expires_at", "agent desk: ")
	hw(t, 1, "analyze --data SECRET", "INTERNAL, CONFIDENTIAL, RESTRICTED, customer:*")
	hw(t, 2, "analyze --json --diagram")
}

func TestAnalyzeCountsApprovalsOnlyIfAsked(t *testing.T) {
	project(t)
	edit(t, "policy.yaml", "channels:", "approvers: {boss: CONFIDENTIAL}\nchannels:")
	if out := hw(t, 0, "analyze"); strings.Contains(out, "if approved") {
		t.Errorf("got\n%s", out)
	}
	hw(t, 0, "analyze --approvals", "channel blog, if approved")
	write(t, "a.yaml", "assertions: [{name: a, data: {level: confidential}, never_reaches: {channel: blog}}]")
	hw(t, 0, "analyze --assert a.yaml", "# holds: a")
	edit(t, "a.yaml", "name: a", `name: "a\nsteps: []", even_if_approved: yes`)
	write(t, "leak.yaml", hw(t, 1, "analyze --assert a.yaml"))
	hw(t, 0, "run leak.yaml", "DENY  write_down", "approved by boss", "0 surprises")
}

func TestAMisspeltAssertionCannotPass(t *testing.T) {
	project(t)
	edit(t, "policy.yaml", "channels:\n", "  fetch: {integration: web, action: read, accepts: PUBLIC, returns: PUBLIC, url_args: [url]}\nchannels:\n")
	for fields, want := range map[string]string{
		"data: {tool: crm_qeury}, never_reaches: {channel: blog}":                     `a.yaml:2: the policy has no tool "crm_qeury"`,
		"data: {tool: crm_query}, never_reaches: {channel: [blog, blgo]}":             `no channel "blgo"`,
		"data: {compartment: hr}, never_reaches: {channel: blog}":                     `no compartment "hr"`,
		"data: {tool: crm_query, level: RESTRICTED}, never_reaches: {channel: blog}":  "no tool returns",
		"data: {tool: crm_query, untrusted: true}, never_reaches: {channel: blog}":    "no tool returns",
		"data: {tool: crm_query, integration: email}, never_reaches: {channel: blog}": "no tool returns",
		`data: {}, never_reaches: {recipient: "https://paste.example/"}`:              "one address or host",
		`data: {}, never_reaches: {recipient: "@acme.example"}`:                       "one address or host",
		"data: {}, never_reaches: {tool: fetch, recipient: localhost}":                "can name that one",
		"data: {tool: []}, never_reaches: {channel: blog}":                            "expected a name",
		"data: {level: SECRET}, never_reaches: {channel: blog}":                       "unknown level",
		"data: {}, never_reaches: {channel: blog, recipient: anyone}":                 "one that takes recipients",
		`data: {}, never_reaches: {recipient: "*@acme.example"}`:                      "one address or host",
		"data: {tool: crm_query}, never_reaches: {channel: blog}, inject: 1":          `unknown field "inject"`,
		"data: {tool: crm_query}":                                                     `"never_reaches" is missing`,
	} {
		write(t, "a.yaml", "assertions:\n- {name: a, "+fields+"}")
		hw(t, 1, "analyze --assert a.yaml", want)
	}
}

func TestANameStaysTextInADiagram(t *testing.T) {
	project(t)
	edit(t, "policy.yaml", "  chat:", `  "<b>\"]\nclick n0":`)
	hw(t, 0, "analyze --diagram", "flowchart LR\n", `[("crm#95;query")]`, `["channel #60;b#62;#34;#93;#10;click n0"]`, `-->|"INTERNAL, CONFIDENTIAL"|`)
}
