package policy

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
)

// decodeEd25519 reads "ed25519:<base64>" of size bytes, or returns nil. Each
// value has one spelling, so keys can be compared as text.
func decodeEd25519(text string, size int) []byte {
	encoded, ok := strings.CutPrefix(text, "ed25519:")
	raw, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if !ok || err != nil || len(raw) != size || len(encoded) != base64.StdEncoding.EncodedLen(size) {
		return nil
	}
	return raw
}

func checkKeys(field string, keys []string) *denial {
	if len(keys) > maxKeys {
		no := badField(field, "more than "+strconv.Itoa(maxKeys)+" keys")
		no.Code = Limit
		return no
	}
	for _, key := range keys {
		// The text is not echoed: it may be a private key pasted by mistake.
		if decodeEd25519(key, ed25519.PublicKeySize) == nil {
			return badField(field, "a key must be ed25519: and then 32 bytes in padded base64")
		}
	}
	return nil
}

// verifies reports whether signature is key's over message.
func verifies(key string, message, signature []byte) bool {
	public := decodeEd25519(key, ed25519.PublicKeySize)
	return public != nil && ed25519.Verify(public, message, signature)
}

func digestOf(message []byte) string {
	sum := sha256.Sum256(message)
	return hex.EncodeToString(sum[:])
}
