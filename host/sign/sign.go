// Package sign signs certificates with an owner's Ed25519 key.
package sign

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"

	"highwater.example/highwater/policy"
)

// PublicKey returns the key's public half as a policy lists it.
func PublicKey(key crypto.Signer) (string, error) {
	public, ok := key.Public().(ed25519.PublicKey)
	if !ok {
		return "", errors.New("the key is not an Ed25519 key")
	}
	return encode(public), nil
}

// Certificate returns c with key's signature. key is an [ed25519.PrivateKey],
// or anything that signs as one does, such as a hardware token.
func Certificate(c policy.Certificate, key crypto.Signer) (policy.Certificate, error) {
	if _, err := PublicKey(key); err != nil {
		return policy.Certificate{}, err
	}
	signature, err := key.Sign(rand.Reader, c.SignedBytes(), crypto.Hash(0))
	if err != nil {
		return policy.Certificate{}, fmt.Errorf("signing the certificate of %q: %w", c.AgentID, err)
	}
	c.Signature = encode(signature)
	return c, nil
}

func encode(raw []byte) string { return "ed25519:" + base64.StdEncoding.EncodeToString(raw) }
