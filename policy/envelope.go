package policy

// In milliseconds.
const (
	envelopeLifetime = 60_000
	clockSkew        = 30_000
)

// Seal holds the bytes of a received [Envelope] or [Receipt] and the signature
// that came with them. Both are nil if the token could not be read.
type Seal struct{ Signed, Signature []byte }

// Envelope carries a call to another host. See docs/remote.md.
type Envelope struct {
	Seal
	ID, Key, Callee, Digest string
	IssuedAt, ExpiresAt     int64
	Audience                []string
	Chain                   []Link
	Taint, Ceiling          Level
	MaxDepth                uint64
}

// Link is one agent of an envelope's chain, with its certificate's identity.
type Link struct {
	Agent, Owner, CreatedAt, Certificate string
	InvokedAt                            int64
	Taint                                Level
}

// Receipt carries the taint of one part of a result back to the caller.
type Receipt struct {
	Seal
	Envelope, Key, Digest string
	Part                  uint64
	Final                 bool
	Taint                 Level
	Code                  Code
}

// EnvelopeEncoder returns the bytes of an envelope that a host signs. Their
// form is package abi's business, but receipts are bound to their digest.
type EnvelopeEncoder func(*Envelope) []byte

// exchange is what either side keeps of an envelope while its call is live.
type exchange struct {
	id, digest string
	part       uint64 // the number of the next receipt
	ceiling    Level  // for the caller, the most that the callee could hold when it was called
}
