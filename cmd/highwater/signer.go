package main

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"highwater.example/highwater/host/sign"
	"highwater.example/highwater/policy"
)

// signer signs certificate files in place.
type signer struct {
	key   crypto.Signer
	now   time.Time
	renew bool // date it now, whatever its state
	days  int  // if set, the new lifetime
}

type signedFile struct {
	policy.Certificate
	result string // "signed", "renewed" or "unchanged"
}

func (s signer) signFile(path string) (signedFile, error) {
	old, err := readCertificate(path, s.days > 0)
	if err != nil {
		return signedFile{}, err
	}
	if !s.renew && signedBy(old, s.key) {
		return signedFile{old, "unchanged"}, nil
	}
	next, result := s.redate(old), "signed"
	if old.Signature != "" {
		result = "renewed"
	}
	if created, expires := lifetime(next); !expires.After(created) {
		return signedFile{}, fmt.Errorf("expires_at %s is not after created_at %s; pass --days to renew it", next.ExpiresAt, next.CreatedAt)
	}
	if next, err = sign.Certificate(next, s.key); err != nil {
		return signedFile{}, err
	}
	text, err := rewrite(path, old, next)
	if err != nil {
		return signedFile{}, err
	}
	return signedFile{next, result}, replaceFile(path, text, func(copyPath string) error {
		written, err := readCertificate(copyPath, false)
		if err != nil || written.Signature != next.Signature || !bytes.Equal(written.SignedBytes(), next.SignedBytes()) {
			return errors.New("the file would not read back as it was signed, so it is left as it is; write it in plainer YAML")
		}
		return nil
	})
}

// redate moves created_at on for a certificate that was signed before: a guard
// that holds the old one takes another only if it is newer. One that is not yet
// valid is held by no guard, and a draft keeps the dates that it was given.
func (s signer) redate(c policy.Certificate) policy.Certificate {
	created, _ := lifetime(c)
	now := s.now.Truncate(time.Millisecond)
	if !s.renew && (c.Signature == "" || created.After(now)) {
		return c
	}
	if created.Equal(now) {
		now = now.Add(time.Millisecond)
	}
	c.CreatedAt = stamp(now)
	if s.days > 0 {
		c.ExpiresAt = stamp(now.UTC().AddDate(0, 0, s.days))
	}
	return c
}

// signedBy only saves needless renewals. Whether to trust c is the module's to say.
func signedBy(c policy.Certificate, key crypto.Signer) bool {
	signature, err := base64.StdEncoding.Strict().DecodeString(strings.TrimPrefix(c.Signature, "ed25519:"))
	public, ok := key.Public().(ed25519.PublicKey)
	return err == nil && ok && c.Signature == "ed25519:"+base64.StdEncoding.EncodeToString(signature) &&
		ed25519.Verify(public, c.SignedBytes(), signature)
}

// stamp keeps milliseconds, the unit in which the guard tells which certificate is newer.
func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z") }
