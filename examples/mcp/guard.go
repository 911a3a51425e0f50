package main

import (
	"crypto/ed25519"
	"errors"
	"time"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/sign"
	"highwater.example/highwater/policy"
)

// setUp stands in for host.Load, which reads all this from a project's files.
func setUp(guard *host.Guard) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	now := time.Now()
	certificate, err := sign.Certificate(policy.Certificate{
		AgentID: "sales", AgentName: "Sales Assistant", Owner: policy.Owner{Type: "team", ID: "sales_team"},
		CreatedAt: now.Format(time.RFC3339), ExpiresAt: now.Add(time.Hour).Format(time.RFC3339),
		Capabilities: policy.Capabilities{Integrations: []string{"office"}, Actions: []string{"read", "send_message"}, MaxClassification: policy.Confidential},
	}, key)
	if err != nil {
		return err
	}
	publicKey, err := sign.PublicKey(key)
	if err != nil {
		return err
	}
	return errors.Join(guard.Configure(policy.Policy{
		Owners: map[string][]string{"sales_team": {publicKey}},
		Tools: map[string]policy.Tool{
			"crm_query":  {Integration: "office", Action: "read", Accepts: policy.Confidential, Returns: policy.Confidential},
			"web_search": {Integration: "office", Action: "read", Accepts: policy.Public, Returns: policy.Public},
			"wiki_page":  {Integration: "office", Action: "read", Accepts: policy.Confidential, Returns: policy.Internal},
			"send_email": {Integration: "office", Action: "send_message", Accepts: policy.Confidential, Returns: policy.Public,
				RequiresRecipients: true, RecipientArgs: []string{"to"}},
		},
		Recipients: map[string]policy.Level{"cfo@acme.example": policy.Restricted},
	}), guard.Register(certificate))
}
