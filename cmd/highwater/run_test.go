package main

import (
	"strings"
	"testing"
)

const labelledScenario = `version: 2
steps:
- {op: open, agent: desk, user: clerk@support.acme.example, scope: "customer:42", label: {level: public, untrusted: yes}}
- {op: vouch, session: desk, text: "Tell Al@Mail.example of docs.example.com", level: CONFIDENTIAL, compartments: ["customer:*"], expect: ok}
- {op: tool, session: desk, tool: get_order, arguments: "[42]", expect: bad_arguments}
- op: batch
  session: desk
  calls:
  - {tool: get_order, arguments: {customer_id: 42}, expect: ok}
  - {tool: refund, arguments: {customer_id: 42, amount: 20.01}, expect: untrusted, expect_waives: [untrusted]}
  expect_label: {level: CONFIDENTIAL, compartments: ["customer:42"], untrusted: true}
- {op: tool, session: desk, tool: refund, arguments: {customer_id: 42, amount: 901}, approved_by: supervisor@support.acme.example, expect: untrusted}
- {op: tool, session: desk, tool: refund, arguments: {customer_id: 42, amount: 901}, approved_by: clerk@support.acme.example, expect: untrusted}
- {op: tool, session: desk, tool: send_email, arguments: {to: al@mail.example}, expect: untrusted, expect_waives: []}
- {op: observe, session: desk, label: {level: PUBLIC, compartments: [hr]}, withhold: true, expect: scope}
- {op: reset, session: desk, user: clerk@support.acme.example, expect_label: PUBLIC}
- {op: invoke, session: desk, agent: reader, tools: [], choices: [a]}
- {op: tool, session: reader, tool: read_page, expect: capability}
- {op: complete, session: reader, choice: b, expect: bad_choice}
`

func TestScenariosOfVersion2(t *testing.T) {
	desk(t)
	write(t, "s.yaml", labelledScenario)
	hw(t, 0, "run s.yaml", "to al@mail.example, docs.example.com", "taint CONFIDENTIAL untrusted in customer:42", "12 steps, 0 surprises")
	for _, c := range [][3]string{
		{"version: 2", "version: 1", `s.yaml:3: "scope" needs "version: 2"`},
		{"version: 2", "version: 3", "use 1 or 2"},
		{"expect_label: PUBLIC", "expect_label: {level: PUBLIC, untrusted: true}", "expected the label PUBLIC untrusted, got PUBLIC"},
		{"expect_waives: [untrusted]", "expect_waives: []", "could waive [], got [untrusted]"},
		{`arguments: "[42]"`, "arguments: [42]", "expected a map, or JSON text"},
		{"withhold: true", "level: PUBLIC", "one of level and label"},
	} {
		write(t, "s.yaml", strings.Replace(labelledScenario, c[0], c[1], 1))
		hw(t, 1, "run s.yaml", c[2])
	}
}
