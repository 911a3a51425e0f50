# After an edit, sign it again: highwater cert sign agents/sales.yaml
agent_id: sales
agent_name: Sales Assistant
created_at: "$created_at"
expires_at: "$expires_at"
owner:
  type: team
  id: my_team
capabilities:
  integrations: [web, wiki, crm, email]
  actions: [read, send_message]
  # The ceiling: the agent is never handed data above this level.
  max_classification: CONFIDENTIAL
delegation:
  can_invoke_agents: true
  can_be_invoked_by: []
  max_delegation_depth: 3
