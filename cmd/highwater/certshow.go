package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/policy"
)

func (a *app) certShow(flags *cli.Flags, args []string) error {
	files, err := flags.Parse(args, 1, -1)
	if err != nil {
		return err
	}
	for _, file := range files {
		c, err := readCertificate(file, false)
		if err != nil {
			return located(file, err)
		}
		if err := a.print(c, describe(file, c)...); err != nil {
			return err
		}
	}
	return nil
}

func describe(file string, c policy.Certificate) []string {
	owner := fmt.Sprintf("%s (%s)", c.Owner.ID, c.Owner.Type)
	if c.Owner.OrgID != nil {
		owner += " of " + *c.Owner.OrgID
	}
	signature := "none"
	if c.Signature != "" {
		signature = "present; highwater cert verify checks it"
	}
	lines := []string{file}
	for _, row := range [][2]any{
		{"agent", fmt.Sprintf("%s (%s)", c.AgentID, c.AgentName)},
		{"owner", owner},
		{"created", c.CreatedAt},
		{"expires", c.ExpiresAt},
		{"ceiling", c.Capabilities.MaxClassification},
		{"integrations", listOf(c.Capabilities.Integrations)},
		{"actions", listOf(c.Capabilities.Actions)},
		{"can invoke", c.Delegation.CanInvokeAgents},
		{"invoked by", listOf(c.Delegation.CanBeInvokedBy)},
		{"depth limit", c.Delegation.MaxDelegationDepth},
		{"sha256", fmt.Sprintf("%x", sha256.Sum256(c.SignedBytes()))},
		{"signature", signature},
	} {
		lines = append(lines, fmt.Sprintf("  %-13s %v", row[0], row[1]))
	}
	return lines
}

// listOf quotes each name, so that one with a comma or a stray space shows as such.
func listOf(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}
