package main

import (
	"crypto/ed25519"
	_ "embed"
	"os"
	"path/filepath"
	"strings"
	"time"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/sign"
	"highwater.example/highwater/policy"
)

//go:embed policy.yaml
var policyText string

// setUp gives the guard the policy and two agents, signed with a key made for
// this run. A real program keeps them in a project's folder and calls host.Load.
func setUp(guard *host.Guard) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	publicKey, err := sign.PublicKey(key)
	if err != nil {
		return err
	}
	if err := configure(guard, strings.Replace(policyText, "PUBLIC_KEY", publicKey, 1)); err != nil {
		return err
	}
	for _, c := range []policy.Certificate{{
		AgentID: "desk",
		Capabilities: policy.Capabilities{
			Integrations: []string{"orders", "email", "web"}, Actions: []string{"read", "refund", "send_message"}, MaxClassification: policy.Confidential,
		},
		Delegation: policy.Delegation{CanInvokeAgents: true, MaxDelegationDepth: 1},
	}, {
		AgentID:      "reader",
		Capabilities: policy.Capabilities{Integrations: []string{"web"}, Actions: []string{"read"}, MaxClassification: policy.Public},
		Delegation:   policy.Delegation{CanBeInvokedBy: []string{"desk"}},
	}} {
		now := time.Now().UTC()
		c.AgentName, c.Owner = c.AgentID, policy.Owner{Type: "team", ID: "support_team"}
		c.CreatedAt, c.ExpiresAt = now.Format(time.RFC3339Nano), now.AddDate(0, 0, 90).Format(time.RFC3339)
		if c, err = sign.Certificate(c, key); err != nil {
			return err
		}
		if err := guard.Register(c); err != nil {
			return err
		}
	}
	return nil
}

func configure(guard *host.Guard, text string) error {
	dir, err := os.MkdirTemp("", "support")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "policy.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	p, err := guard.ReadPolicy(file)
	if err != nil {
		return err
	}
	return guard.Configure(p)
}
