package main

import (
	"errors"
	"fmt"
	"time"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/document"
	"highwater.example/highwater/policy"
)

// inspection loads a project's files into a guard as [host.Guard.Load] does,
// but goes on past a faulty one.
type inspection struct {
	guard       *host.Guard
	now         time.Time
	project     document.Project
	policy      *policy.Policy // nil if it is faulty
	revocations []document.Revocation
	findings    []finding
	outlines    map[string]document.Outline
}

// inspect loads the policy and revocations in dir. The caller closes the inspection.
func inspect(dir string, now time.Time) (*inspection, error) {
	project, err := document.FindProject(dir)
	if err != nil {
		return nil, err
	}
	guard, err := host.New(host.WithClock(func() time.Time { return now }))
	if err != nil {
		return nil, err
	}
	in := &inspection{guard: guard, now: now, project: project, findings: []finding{}, outlines: map[string]document.Outline{}}

	p, err := guard.ReadPolicy(project.Policy)
	if in.passes(project.Policy, err) && in.passes(project.Policy, guard.Configure(p)) {
		in.policy = &p
	}
	if project.Revocations != "" {
		in.revocations, err = revokeAll(guard, project.Revocations)
		in.passes(project.Revocations, err)
	}
	return in, nil
}

func revokeAll(guard *host.Guard, path string) ([]document.Revocation, error) {
	revocations, err := document.ReadRevocations(path)
	for _, r := range revocations {
		for _, id := range r.IDs() {
			if err := guard.RevokeThrough(id, r.Through); err != nil {
				return nil, err
			}
		}
	}
	return revocations, err
}

func (in *inspection) close() { _ = in.guard.Close() }

func (in *inspection) passes(file string, err error) bool {
	if err != nil {
		in.findings = append(in.findings, locate(file, err))
	}
	return err == nil
}

func (in *inspection) warn(file, field, format string, args ...any) {
	if _, known := in.outlines[file]; !known {
		in.outlines[file] = document.ReadOutline(file)
	}
	in.findings = append(in.findings, finding{
		Severity: "warning", File: file, Line: in.outlines[file].Line(field), Field: field, Message: fmt.Sprintf(format, args...),
	})
}

const expiryNotice = 30 * 24 * time.Hour

// register returns the module's verdict on a certificate, and warns if it expires soon.
func (in *inspection) register(file string, c policy.Certificate) error {
	if c.Signature == "" {
		return &host.Denial{Code: policy.CertSignature, Reason: "the certificate is not signed; run highwater cert sign"}
	}
	if in.policy == nil {
		return errUnverified
	}
	if err := in.guard.Register(c); err != nil {
		return err
	}
	if _, expires := lifetime(c); expires.Sub(in.now) <= expiryNotice {
		in.warn(file, "expires_at", "%s expires within 30 days, at %s; renew it with highwater cert sign --days", c.AgentID, c.ExpiresAt)
	}
	return nil
}

var errUnverified = errors.New("not verified, because the policy is faulty")

func (in *inspection) count(severity string) (n int) {
	for _, f := range in.findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

func (in *inspection) lines() (lines []string) {
	for _, f := range in.findings {
		lines = append(lines, f.String())
	}
	return lines
}

// lifetime is for a certificate that the module has read, whose times are sound.
func lifetime(c policy.Certificate) (created, expires time.Time) {
	from, until, _ := c.Lifetime()
	return time.UnixMilli(from), time.UnixMilli(until)
}
