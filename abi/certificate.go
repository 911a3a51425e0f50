package abi

import "highwater.example/highwater/policy"

func (r *reader) certificate() *policy.Certificate {
	const fields = "agent_id agent_name created_at expires_at owner capabilities delegation signature"
	names := fields
	if r.lenient {
		names = fields + "?" // a draft, yet to be signed
	}
	c := new(policy.Certificate)
	r.fields(names, func(name string) {
		switch name {
		case "agent_id":
			c.AgentID = r.name()
		case "agent_name":
			c.AgentName = r.name()
		case "created_at":
			c.CreatedAt = r.timestamp()
		case "expires_at":
			c.ExpiresAt = r.timestamp()
		case "owner":
			r.owner(&c.Owner)
		case "capabilities":
			r.capabilities(&c.Capabilities)
		case "delegation":
			r.delegation(&c.Delegation)
		case "signature":
			c.Signature = r.name()
		}
	})
	return c
}

func (r *reader) owner(o *policy.Owner) {
	r.fields("type id org_id?", func(name string) {
		switch name {
		case "type":
			o.Type = r.name()
		case "id":
			o.ID = r.name()
		case "org_id":
			o.OrgID = new(r.name())
		}
	})
}

func (r *reader) capabilities(c *policy.Capabilities) {
	r.fields("integrations actions max_classification", func(name string) {
		switch name {
		case "integrations":
			c.Integrations = r.names()
		case "actions":
			c.Actions = r.names()
		case "max_classification":
			c.MaxClassification = r.level()
		}
	})
}

func (r *reader) delegation(d *policy.Delegation) {
	r.fields("can_invoke_agents can_be_invoked_by max_delegation_depth", func(name string) {
		switch name {
		case "can_invoke_agents":
			d.CanInvokeAgents = r.boolean()
		case "can_be_invoked_by":
			d.CanBeInvokedBy = r.names()
		case "max_delegation_depth":
			d.MaxDelegationDepth = r.integer()
		}
	})
}

func (w *writer) certificate(c *policy.Certificate) {
	o := w.object()
	o.text("agent_id", c.AgentID)
	o.text("agent_name", c.AgentName)
	o.text("created_at", c.CreatedAt)
	o.text("expires_at", c.ExpiresAt)

	owner := o.key("owner").object()
	owner.text("type", c.Owner.Type)
	owner.text("id", c.Owner.ID)
	if c.Owner.OrgID != nil {
		owner.text("org_id", *c.Owner.OrgID)
	}

	capabilities := o.key("capabilities").object()
	capabilities.texts("integrations", c.Capabilities.Integrations)
	capabilities.texts("actions", c.Capabilities.Actions)
	capabilities.level("max_classification", c.Capabilities.MaxClassification)

	delegation := o.key("delegation").object()
	delegation.boolean("can_invoke_agents", c.Delegation.CanInvokeAgents)
	delegation.texts("can_be_invoked_by", c.Delegation.CanBeInvokedBy)
	delegation.integer("max_delegation_depth", c.Delegation.MaxDelegationDepth)

	o.someText("signature", c.Signature)
}
