package main

import (
	"cmp"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/cmd/highwater/internal/keyfile"
	"highwater.example/highwater/host"
	"highwater.example/highwater/host/sign"
	"highwater.example/highwater/internal/document"
	"highwater.example/highwater/policy"
)

const maxDays = 36_500

func (a *app) certSign(flags *cli.Flags, args []string) error {
	keyPath := flags.String("key", "", "the owner's private key `FILE`, or its .pub to sign in ssh-agent (default: the project's "+ownerKeyFile+")")
	passphraseFile := flags.String("passphrase-file", "", "read the key's passphrase from the first line of `FILE`")
	reinstate := flags.Bool("reinstate", false, "renew a certificate even though the project has revoked it")
	var days int
	flags.Func("days", "make it valid from now for `N` days", func(text string) (err error) {
		if days, err = strconv.Atoi(text); err != nil || days < 1 || days > maxDays {
			return fmt.Errorf("expected a whole number from 1 to %d", maxDays)
		}
		return nil
	})
	projectOf := projectFlag(flags)
	files, err := flags.Parse(args, 1, -1)
	if err != nil {
		return err
	}

	allOK := true
	keys := map[string]*keyfile.Key{} // so that a passphrase is asked for once
	for _, file := range files {
		dir, err := projectOf(file)
		if err != nil && *keyPath == "" {
			return cli.Usagef("%s is in no project, so name the owner's key with --key", file)
		}
		path := cmp.Or(*keyPath, filepath.Join(dir, ownerKeyFile))
		if keys[path] == nil {
			if keys[path], err = keyfile.Read(path); errors.Is(err, fs.ErrNotExist) && *keyPath == "" {
				return cli.Usagef("there is no %s, so name the owner's key with --key", path)
			} else if err != nil {
				return err
			}
			keys[path].Passphrase = func(path string) ([]byte, error) { return a.passphrase(path, *passphraseFile) }
		}
		if err := a.signInProject(dir, file, keys[path], days, *reinstate); err != nil {
			cli.Linef(a.stderr, "highwater cert sign: %v", err)
			allOK = false
		}
	}
	return outcome(allOK, nil)
}

// signInProject signs a file of the project in dir, or of none if dir is "".
func (a *app) signInProject(dir, file string, key crypto.Signer, days int, reinstate bool) error {
	guard, err := host.New()
	if err != nil {
		return err
	}
	defer func() { _ = guard.Close() }()
	if dir != "" && !reinstate {
		if err := refuseRevoked(guard, dir, file); err != nil {
			return err
		}
	}
	s := signer{guard: guard, key: key, now: a.now, days: days, renew: reinstate || days > 0}
	signed, err := s.signFile(file)
	if err != nil {
		return located(file, err)
	}
	warnings, err := a.wouldBeRefused(dir, file, signed.Certificate)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		warning.Severity = "warning"
		cli.Linef(a.stderr, "%s", warning)
	}
	return a.print(
		map[string]any{"file": file, "result": signed.result, "agent_id": signed.AgentID, "created_at": signed.CreatedAt, "expires_at": signed.ExpiresAt},
		fmt.Sprintf("%s: %s: %s, valid from %s until %s", file, signed.result, signed.AgentID, signed.CreatedAt, signed.ExpiresAt))
}

// refuseRevoked keeps a renewal, whose created_at is later, from quietly undoing
// a revocation. The module is asked about a copy signed with a key made for the
// purpose, since the file's own signature may be stale or its key withdrawn.
func refuseRevoked(guard *host.Guard, dir, file string) error {
	revocations, err := document.Find(dir, "revocations")
	if err != nil || revocations == "" {
		return err
	}
	if _, err := revokeAll(guard, revocations); err != nil {
		return located(revocations, err)
	}
	c, err := guard.ReadCertificate(file)
	if err != nil {
		return located(file, err)
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	public, err := sign.PublicKey(key)
	if err != nil {
		return err
	}
	if err := guard.Configure(policy.Policy{Owners: map[string][]string{c.Owner.ID: {public}}}); err != nil {
		return err
	}
	if c, err = sign.Certificate(c, key); err != nil {
		return err
	}
	switch err := guard.Register(c); {
	case errors.Is(err, policy.CertRevoked):
		return fmt.Errorf("%s: %s revokes this certificate; to bring %s back, pass --reinstate", file, revocations, c.AgentID)
	case errors.Is(err, policy.CertExpired), errors.Is(err, policy.CertNotYetValid):
		return nil
	default:
		return err
	}
}

// wouldBeRefused says why a host that loads the project would not take the certificate.
func (a *app) wouldBeRefused(dir, file string, c policy.Certificate) ([]finding, error) {
	if dir == "" {
		return nil, nil
	}
	in, err := inspect(dir, a.now)
	if err != nil {
		return nil, err
	}
	defer in.close()
	in.passes(file, in.register(file, c))
	return in.findings, nil
}
