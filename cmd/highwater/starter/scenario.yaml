# Play it with: highwater run
# A session is named after its agent, unless its step says "as: another_name".
steps:
  - note: Alice talks to the sales assistant, which delegates to the analyst.
    op: open
    agent: sales
    user: alice
    expect: ok
  - {op: invoke, session: sales, agent: analyst, task: Find our pricing rules, expect: ok}
  - {op: tool, session: analyst, tool: wiki_search, expect: ok, expect_taint: INTERNAL}
  - {op: invoke, session: analyst, agent: sales, expect: cycle}

  - note: What the analyst read taints the assistant too.
    op: complete
    session: analyst
    expect: ok
    expect_taint: INTERNAL
  - {op: output, session: sales, channel: blog, expect: write_down}

  - note: Customer data goes only where it is cleared to go.
    op: tool
    session: sales
    tool: crm_query
    expect: ok
    expect_taint: CONFIDENTIAL
  - {op: invoke, session: sales, agent: analyst, expect: ceiling}
  - {op: tool, session: sales, tool: web_search, expect: write_down}
  - {op: tool, session: sales, tool: send_email, recipients: [intern@acme.example], expect: write_down}
  - {op: tool, session: sales, tool: send_email, recipients: [cfo@acme.example], expect: ok}
  - {op: output, session: sales, channel: chat, expect: ok}

  - note: Only Alice can clear the taint.
    op: reset
    session: sales
    user: mallory
    expect: reset_forbidden
  - {op: reset, session: sales, user: alice, expect: ok, expect_taint: PUBLIC}
  - {op: output, session: sales, channel: blog, expect: ok}
