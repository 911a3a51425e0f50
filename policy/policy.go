package policy

// Policy says whom the guard trusts and how destinations are classified.
// Every section is optional. See docs/policy.md.
type Policy struct {
	// Owners lists the keys ("ed25519:<base64>") that may sign each owner's certificates.
	Owners map[string][]string `json:"owners,omitempty"`
	// Tools and Channels are the only ones that agents may use.
	Tools    map[string]Tool    `json:"tools,omitempty"`
	Channels map[string]Channel `json:"channels,omitempty"`
	// Recipients classifies addresses and "*@domain" patterns. Any other is PUBLIC.
	Recipients map[string]Level `json:"recipients,omitempty"`
	// Remote lists the agents that other hosts run.
	Remote map[string]Remote `json:"remote,omitempty"`
	Limits *Limits           `json:"limits,omitempty"`
}

// Tool classifies what goes into a tool and what comes out.
type Tool struct {
	Integration string `json:"integration"`
	Action      string `json:"action"`
	Accepts     Level  `json:"accepts"`
	Returns     Level  `json:"returns"`
	// RequiresRecipients makes a call that names none a PUBLIC destination.
	RequiresRecipients bool `json:"requires_recipients,omitempty"`
	// RecipientArgs names the arguments in which adapters find the recipients.
	RecipientArgs []string `json:"recipient_args,omitempty"`
}

// Channel classifies a place where output goes.
type Channel struct {
	Level Level `json:"level"`
	// Integration, if set, must be in the agent's certificate, with the action send_message.
	Integration string `json:"integration,omitempty"`
	// RequiresRecipients makes output that names none a PUBLIC destination.
	RequiresRecipients bool `json:"requires_recipients,omitempty"`
}

// Remote says which hosts may speak for an agent.
type Remote struct {
	Hosts []string `json:"hosts"`
	// WithoutReceipt says what becomes of a result with no valid receipt:
	// "withhold" (the default), or "ceiling" to count it at the agent's ceiling.
	WithoutReceipt string `json:"without_receipt,omitempty"`
}

// Limits holds the limits that a policy may set.
type Limits struct {
	// Invocations bounds those of one conversation. Nil means 10,000.
	Invocations *uint64 `json:"invocations,omitempty"`
}
