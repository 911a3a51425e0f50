agent_id: sales
agent_name: Sales Assistant
created_at: "2000-01-01T00:00:00Z"
expires_at: "2200-01-01T00:00:00Z"
owner: {type: team, id: acme}
capabilities: {integrations: [crm], actions: [read], max_classification: RESTRICTED}
delegation: {can_invoke_agents: true, can_be_invoked_by: [analyst], max_delegation_depth: 3}
