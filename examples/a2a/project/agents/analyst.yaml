agent_id: analyst
agent_name: Data Analyst
created_at: "2000-01-01T00:00:00Z"
expires_at: "2200-01-01T00:00:00Z"
owner: {type: team, id: acme}
capabilities: {integrations: [hr], actions: [read], max_classification: RESTRICTED}
delegation: {can_invoke_agents: true, can_be_invoked_by: [sales], max_delegation_depth: 3}
