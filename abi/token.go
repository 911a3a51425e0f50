package abi

import (
	"bytes"
	"encoding/base64"
	"strconv"

	"highwater.example/highwater/policy"
)

// The signed forms of docs/remote.md. The prefixes keep a signature over one
// kind from ever passing for another, or for a certificate or a checkpoint.
const (
	envelopePrefix = "highwater-envelope-v1\n"
	receiptPrefix  = "highwater-receipt-v1\n"

	idSize     = 32
	digestSize = 64
)

func (r *reader) hex(size int) []byte {
	text := r.raw()
	if len(text) != size || len(bytes.TrimLeft(text, "0123456789abcdef")) != 0 {
		r.fail("expected " + strconv.Itoa(size) + " lower-case hex digits")
	}
	return text
}

// openToken reads the fields of a token's signed bytes. A token comes from
// another host, so one that cannot be read is no bad request: it is not ok,
// and the rules say what follows from that.
func openToken(token []byte, prefix, names string, read func(r *reader, name string)) (seal policy.Seal, ok bool) {
	if len(token) > maxToken {
		return seal, false
	}
	left, right, _ := bytes.Cut(token, []byte("."))
	signed, leftErr := base64.StdEncoding.Strict().DecodeString(string(left))
	signature, rightErr := base64.StdEncoding.Strict().DecodeString(string(right))
	body, prefixed := bytes.CutPrefix(signed, []byte(prefix))
	if leftErr != nil || rightErr != nil || !prefixed {
		return seal, false
	}
	r := &reader{b: body}
	r.fields(names, func(name string) { read(r, name) })
	r.end()
	return policy.Seal{Signed: signed, Signature: signature}, r.fault == nil
}

func decodeEnvelope(token []byte) *policy.Envelope {
	if len(token) == 0 {
		return nil
	}
	const names = "id key issued_at expires_at audience chain callee taint ceiling max_depth digest"
	e := new(policy.Envelope)
	seal, ok := openToken(token, envelopePrefix, names, func(r *reader, name string) {
		switch name {
		case "id":
			e.ID = string(r.hex(idSize))
		case "key":
			e.Key = r.name()
		case "issued_at":
			e.IssuedAt = int64(r.integer())
		case "expires_at":
			e.ExpiresAt = int64(r.integer())
		case "audience":
			e.Audience = r.names()
		case "chain":
			for n := r.listLength(maxEntries); n > 0 && r.fault == nil; n-- {
				e.Chain = append(e.Chain, r.link())
			}
		case "callee":
			e.Callee = r.name()
		case "taint":
			e.Taint = r.level()
		case "ceiling":
			e.Ceiling = r.level()
		case "max_depth":
			e.MaxDepth = r.integer()
		case "digest":
			e.Digest = string(r.hex(digestSize))
		}
	})
	if !ok {
		return new(policy.Envelope)
	}
	e.Seal = seal
	return e
}

func (r *reader) link() (l policy.Link) {
	r.fields("agent owner created_at certificate invoked_at taint", func(name string) {
		switch name {
		case "agent":
			l.Agent = r.name()
		case "owner":
			l.Owner = r.name()
		case "created_at":
			l.CreatedAt = r.name()
		case "certificate":
			l.Certificate = string(r.hex(digestSize))
		case "invoked_at":
			l.InvokedAt = int64(r.integer())
		case "taint":
			l.Taint = r.level()
		}
	})
	return l
}

func encodeEnvelope(e *policy.Envelope) []byte {
	w := &writer{b: []byte(envelopePrefix)}
	o := w.object()
	o.text("id", e.ID)
	o.text("key", e.Key)
	o.integer("issued_at", uint64(e.IssuedAt))
	o.integer("expires_at", uint64(e.ExpiresAt))
	o.texts("audience", e.Audience)
	o.key("chain").listOf(len(e.Chain))
	for _, l := range e.Chain {
		link := w.object()
		link.text("agent", l.Agent)
		link.text("owner", l.Owner)
		link.text("created_at", l.CreatedAt)
		link.text("certificate", l.Certificate)
		link.integer("invoked_at", uint64(l.InvokedAt))
		link.level("taint", l.Taint)
	}
	o.text("callee", e.Callee)
	o.level("taint", e.Taint)
	o.level("ceiling", e.Ceiling)
	o.integer("max_depth", e.MaxDepth)
	o.text("digest", e.Digest)
	return w.b
}

func decodeReceipt(token []byte) *policy.Receipt {
	if len(token) == 0 {
		return nil
	}
	receipt := new(policy.Receipt)
	seal, ok := openToken(token, receiptPrefix, "envelope key part final taint code digest", func(r *reader, name string) {
		switch name {
		case "envelope":
			receipt.Envelope = string(r.hex(digestSize))
		case "key":
			receipt.Key = r.name()
		case "part":
			receipt.Part = r.integer()
		case "final":
			receipt.Final = r.boolean()
		case "taint":
			receipt.Taint = r.level()
		case "code":
			receipt.Code = policy.Code(r.code())
		case "digest":
			receipt.Digest = string(r.hex(digestSize))
		}
	})
	if !ok {
		return new(policy.Receipt)
	}
	receipt.Seal = seal
	return receipt
}

// code reads another guard's code, which is shown even when its result is not.
func (r *reader) code() []byte {
	text := r.text(32)
	if len(text) == 0 || len(bytes.TrimLeft(text, "abcdefghijklmnopqrstuvwxyz_")) != 0 {
		r.fail("not a code")
	}
	return text
}

func encodeReceipt(receipt *policy.Receipt) []byte {
	w := &writer{b: []byte(receiptPrefix)}
	o := w.object()
	o.text("envelope", receipt.Envelope)
	o.text("key", receipt.Key)
	o.integer("part", receipt.Part)
	o.boolean("final", receipt.Final)
	o.level("taint", receipt.Taint)
	o.text("code", string(receipt.Code))
	o.text("digest", receipt.Digest)
	return w.b
}
