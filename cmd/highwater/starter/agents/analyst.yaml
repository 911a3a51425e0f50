# After an edit, sign it again: highwater cert sign agents/analyst.yaml
agent_id: analyst
agent_name: Data Analyst
created_at: "$created_at"
expires_at: "$expires_at"
owner:
  type: team
  id: my_team
capabilities:
  integrations: [web, wiki]
  actions: [read]
  # The ceiling: the agent is never handed data above this level.
  max_classification: INTERNAL
delegation:
  can_invoke_agents: true
  can_be_invoked_by: [sales]
  max_delegation_depth: 3
