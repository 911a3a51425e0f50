agent_id: pricing
agent_name: Price List
created_at: "2000-01-01T00:00:00Z"
expires_at: "2200-01-01T00:00:00Z"
owner: {type: team, id: acme}
capabilities: {integrations: [], actions: [read], max_classification: RESTRICTED}
delegation: {can_invoke_agents: false, can_be_invoked_by: [analyst], max_delegation_depth: 3}
