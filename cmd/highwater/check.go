package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/policy"
)

func (a *app) check(flags *cli.Flags, args []string) error {
	strict := flags.Bool("strict", false, "fail on warnings too")
	timeFlag(flags, &a.now)
	dirs, err := flags.Parse(args, 0, 1)
	if err != nil {
		return err
	}
	dir := append(dirs, ".")[0]
	in, err := inspect(dir, a.now)
	if err != nil {
		return err
	}
	defer in.close()

	certificates := in.checkCertificates()
	// While a certificate is unread, any name could be that agent's.
	if len(certificates) == len(in.project.Certificates) {
		in.checkAgentNames(certificates)
	}
	if in.policy != nil {
		in.checkRecipientSpaces()
	}
	if err := in.checkLayout(dir); err != nil {
		return err
	}

	failures, warnings := in.count("error"), in.count("warning")
	ok := failures == 0 && (warnings == 0 || !*strict)
	summary := fmt.Sprintf("checked %s and %s: %s, %s", in.project.Policy,
		plural(len(in.project.Certificates), "certificate"), plural(failures, "error"), plural(warnings, "warning"))
	return outcome(ok, a.print(map[string]any{"ok": ok, "findings": in.findings}, append(in.lines(), summary)...))
}

// checkCertificates returns those that can be read, by file.
func (in *inspection) checkCertificates() map[string]policy.Certificate {
	certificates := map[string]policy.Certificate{}
	for _, file := range in.project.Certificates {
		c, err := in.guard.ReadCertificate(file)
		if !in.passes(file, err) {
			continue
		}
		certificates[file] = c
		switch err := in.register(file, c); {
		case errors.Is(err, policy.CertRevoked):
			in.warn(file, "agent_id", "this certificate of %s is revoked, so hosts skip it", c.AgentID)
		case !errors.Is(err, errUnverified):
			in.passes(file, err)
		}
	}
	return certificates
}

func (in *inspection) checkAgentNames(certificates map[string]policy.Certificate) {
	known := map[string]bool{}
	for _, c := range certificates {
		known[c.AgentID] = true
	}
	const unknown = "%q names no agent that has a certificate here"
	for _, file := range in.project.Certificates {
		for i, caller := range certificates[file].Delegation.CanBeInvokedBy {
			if !known[caller] {
				in.warn(file, "delegation.can_be_invoked_by."+strconv.Itoa(i), unknown, caller)
			}
		}
	}
	for i, r := range in.revocations {
		if !slices.ContainsFunc(r.IDs(), func(id string) bool { return known[id] }) {
			in.warn(in.project.Revocations, strconv.Itoa(i)+".agent", unknown+"; if it is misspelt, nothing is revoked", r.Agent)
		}
	}
	if in.policy != nil {
		for _, id := range slices.Sorted(maps.Keys(in.policy.Remote)) {
			if !known[id] {
				in.warn(in.project.Policy, "remote."+id, unknown, id)
			}
		}
	}
}

// checkRecipientSpaces looks at the two places where a stray space would let
// more through, not less: an argument goes unread, or an address gets its domain's level.
func (in *inspection) checkRecipientSpaces() {
	warn := func(field, name string) {
		if name != strings.TrimSpace(name) {
			in.warn(in.project.Policy, field, "%q has spaces around it, and matches only with them", name)
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(in.policy.Tools)) {
		for _, argument := range in.policy.Tools[tool].RecipientArgs {
			warn("tools."+tool+".recipient_args", argument)
		}
	}
	for _, recipient := range slices.Sorted(maps.Keys(in.policy.Recipients)) {
		warn("recipients."+recipient, recipient)
	}
}

func (in *inspection) checkLayout(dir string) error {
	if len(in.project.Certificates) == 0 {
		in.warn(filepath.Join(dir, "agents"), "", "there are no certificates, so every agent is denied")
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if name := strings.ToLower(entry.Name()); in.project.Revocations == "" && (strings.HasPrefix(name, "revoc") || strings.HasPrefix(name, "revok")) {
			in.warn(path, "", "hosts do not read this; revocations go in revocations.yaml")
		}
	}
	return err
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
