package main

import (
	"crypto/ed25519"
	"time"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/sign"
	"highwater.example/highwater/policy"
)

// setUp gives the guard a policy and four signed agents. A real program keeps
// these in files and calls host.Load; "highwater init" writes a set.
func setUp(guard *host.Guard) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	publicKey, err := sign.PublicKey(key)
	if err != nil {
		return err
	}
	err = guard.Configure(policy.Policy{
		Owners: map[string][]string{"sales_team": {publicKey}},
		Tools: map[string]policy.Tool{
			"crm_query": {Integration: "crm", Action: "read", Accepts: policy.Confidential, Returns: policy.Confidential},
		},
		Channels: map[string]policy.Channel{
			"chat": {Level: policy.Restricted},
			"blog": {Level: policy.Public},
		},
	})
	if err != nil {
		return err
	}
	for _, draft := range []policy.Certificate{
		agent("sales", "Sales Assistant", policy.Confidential, "analyst"),
		agent("analyst", "Data Analyst", policy.Confidential, "sales"),
		agent("forecaster", "Forecaster", policy.Confidential, "analyst"),
		agent("copywriter", "Copywriter", policy.Public, "sales"),
	} {
		certificate, err := sign.Certificate(draft, key)
		if err != nil {
			return err
		}
		if err := guard.Register(certificate); err != nil {
			return err
		}
	}
	return nil
}

func agent(id, name string, ceiling policy.Level, callers ...string) policy.Certificate {
	// Being newer, it replaces any certificate that an earlier run left in the state directory.
	now := time.Now().UTC()
	return policy.Certificate{
		AgentID: id, AgentName: name,
		CreatedAt:    now.Format(time.RFC3339Nano),
		ExpiresAt:    now.AddDate(0, 0, 90).Format(time.RFC3339),
		Owner:        policy.Owner{Type: "team", ID: "sales_team"},
		Capabilities: policy.Capabilities{Integrations: []string{"crm"}, Actions: []string{"read"}, MaxClassification: ceiling},
		Delegation:   policy.Delegation{CanInvokeAgents: true, CanBeInvokedBy: callers, MaxDelegationDepth: 1},
	}
}
