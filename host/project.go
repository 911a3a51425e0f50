package host

import (
	"errors"
	"fmt"

	"highwater.example/highwater/internal/document"
	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Load returns a guard with the project in dir loaded. See [Guard.Load].
func Load(dir string, opts ...Option) (*Guard, error) {
	g, err := New(opts...)
	if err != nil {
		return nil, err
	}
	if err := g.Load(dir); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Load reads a project folder, such as "highwater init" writes: the policy,
// then any revocations, then the certificates under agents/, less those that
// are revoked. Call it again to take up changes. An error names the file at
// fault, and what was loaded before it stays in force.
func (g *Guard) Load(dir string) error {
	project, err := document.FindProject(dir)
	if err != nil {
		return err
	}
	p, err := g.ReadPolicy(project.Policy)
	if err != nil {
		return err
	}
	if err := g.Configure(p); err != nil {
		return inFile(project.Policy, err)
	}
	if project.Revocations != "" {
		if err := g.loadRevocations(project.Revocations); err != nil {
			return err
		}
	}
	for _, path := range project.Certificates {
		c, err := g.ReadCertificate(path)
		if err != nil {
			return err
		}
		if c.Signature == "" {
			return inFile(path, hostDenial(policy.CertSignature, "the certificate is not signed; run highwater cert sign"))
		}
		if err := g.Register(c); err != nil && !errors.Is(err, policy.CertRevoked) {
			return inFile(path, err)
		}
	}
	return nil
}

func (g *Guard) loadRevocations(path string) error {
	revocations, err := document.ReadRevocations(path)
	if err != nil {
		return err
	}
	for _, r := range revocations {
		for _, id := range r.IDs() {
			if err := g.RevokeThrough(id, r.Through); err != nil {
				return inFile(path, err)
			}
		}
	}
	return nil
}

// ReadPolicy reads a policy from a YAML or JSON file, without putting it in force.
func (g *Guard) ReadPolicy(path string) (policy.Policy, error) {
	value, err := document.Read(path)
	if err != nil {
		return policy.Policy{}, err
	}
	response, err := g.query(&wire.Request{Op: "parse", Policy: value})
	return response.Policy, inFile(path, err)
}

// ReadCertificate reads a certificate, signed or not, from a YAML or JSON file,
// without verifying it.
func (g *Guard) ReadCertificate(path string) (policy.Certificate, error) {
	value, err := document.Read(path)
	if err != nil {
		return policy.Certificate{}, err
	}
	response, err := g.query(&wire.Request{Op: "parse", Certificate: value})
	return response.Certificate, inFile(path, err)
}

func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}
