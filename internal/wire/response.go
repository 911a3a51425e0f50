package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"highwater.example/highwater/policy"
)

// Response is a response. Fields that it did not have are zero.
type Response struct {
	Allow, Changed, Final    bool
	Taint, ConversationTaint policy.Level
	Code                     policy.Code
	Reason, Field            string
	Session                  uint64
	Checks                   []policy.Check

	// What only some operations add. Decode and Denial never leave it nil.
	*Extra
}

// Extra holds the fields that are rare, so that a Response is cheap to clear and copy.
type Extra struct {
	ABI           int
	Release, Sign string
	RemoteCode    policy.Code
	RetryAt       int64
	Results       []Result
	Chain         policy.ChainRecord
	Tool          policy.Tool
	Policy        policy.Policy
	Certificate   policy.Certificate
}

// Result is the verdict on one call of a batch.
type Result struct {
	Allow  bool        `json:"allow"`
	Code   policy.Code `json:"code"`
	Reason string      `json:"reason"`
}

// none stands for no rare fields. It is only ever read.
var none Extra

// Denial returns a denial made by the host.
func Denial(code policy.Code, reason string) Response {
	return Response{Code: code, Reason: reason, Extra: &none}
}

// Decode reads a response, keeping none of its bytes. It passes over unknown fields.
func (c *Codec) Decode(message []byte, r *Response) error {
	// Most responses are one of a few allows, which differ only in the handle at
	// their end and the audit fields after it. Decoding one costs as much as the
	// decision, so it is done once.
	verdict, _, _ := bytes.Cut(message, []byte("\xa5audit"))
	before, handle := cutHandle(verdict)
	if known := c.allows[string(before)]; known != nil {
		*r = *known
		r.Session = handle
		return nil
	}
	err := c.decode(message, r)
	if err == nil && before != nil && c.plain && r.Allow && r.Session == handle && len(c.allows) < maxAllows {
		c.allows[string(before)] = new(*r)
	}
	return err
}

const maxAllows = 1024

// cutHandle splits a message that ends with the field session.
func cutHandle(message []byte) (before []byte, handle uint64) {
	const key = "\xa7session"
	for i, width := range [...]int{0, 1, 2, 4, 8} {
		at := len(message) - width - 1
		if at < len(key) || string(message[at-len(key):at]) != key {
			continue
		}
		if tag := message[at]; width == 0 && tag < 0x80 {
			return message[:at], uint64(tag)
		} else if width > 0 && tag == 0xcb+byte(i) {
			for _, b := range message[at+1:] {
				handle = handle<<8 | uint64(b)
			}
			return message[:at], handle
		}
	}
	return nil, 0
}

func (c *Codec) decode(message []byte, r *Response) error {
	*r = Response{Extra: &none}
	c.message, c.err, c.plain = message, nil, true
	c.in.Reset(message)
	n, err := c.decoder.DecodeMapLen()
	for c.check(err); n > 0 && c.err == nil; n-- {
		c.check(c.field(c.word(), r))
	}
	if c.err == nil && (r.Code == "" || r.Allow != (r.Code == policy.OK)) {
		c.err = errors.New("its verdict is unclear")
	}
	if c.err != nil {
		*r = Response{Extra: &none}
		return fmt.Errorf("reading the module's response: %w", c.err)
	}
	return nil
}

// word reads a string without copying it.
func (c *Codec) word() []byte {
	size, err := c.decoder.DecodeBytesLen()
	if err != nil || size < 0 || size > c.in.Len() {
		c.check(io.ErrUnexpectedEOF)
		return nil
	}
	end, err := c.in.Seek(int64(size), io.SeekCurrent)
	c.check(err)
	return c.message[int(end)-size : end]
}

func (c *Codec) field(key []byte, r *Response) (err error) {
	switch string(key) {
	case "allow":
		r.Allow, err = c.decoder.DecodeBool()
	case "code":
		if word := c.word(); string(word) == string(policy.OK) {
			r.Code = policy.OK
		} else {
			r.Code = policy.Code(word)
		}
	case "session":
		r.Session, err = c.decoder.DecodeUint64()
	case "taint":
		err = r.Taint.UnmarshalText(c.word())
	case "conversation_taint":
		err = r.ConversationTaint.UnmarshalText(c.word())
	case "changed":
		r.Changed, err = c.decoder.DecodeBool()
	case "final":
		r.Final, err = c.decoder.DecodeBool()
	case "reason":
		r.Reason = string(c.word())
	case "field":
		r.Field = string(c.word())
	case "checks":
		var checks []policy.Check
		err = c.decoder.Decode(&checks)
		r.Checks, c.plain = checks, false
	case "depth":
		err = c.decoder.Skip()
	case "audit":
		err = c.decoder.Skip()
		c.plain = c.plain && c.in.Len() == 0
	case "clear_history":
		err, c.plain = c.decoder.Skip(), false
	default:
		c.plain = false
		if r.Extra == &none {
			r.Extra = new(Extra)
		}
		if target := r.target(key); target != nil {
			return c.decoder.Decode(target)
		}
		err = c.decoder.Skip()
	}
	return err
}

func (e *Extra) target(key []byte) any {
	switch string(key) {
	case "abi":
		return &e.ABI
	case "release":
		return &e.Release
	case "sign":
		return &e.Sign
	case "remote_code":
		return &e.RemoteCode
	case "retry_at":
		return &e.RetryAt
	case "results":
		return &e.Results
	case "invocation_id":
		return &e.Chain.InvocationID
	case "max_depth_allowed":
		return &e.Chain.MaxDepthAllowed
	case "current_depth":
		return &e.Chain.CurrentDepth
	case "chain":
		return &e.Chain.Chain
	case "tool":
		return &e.Tool
	case "policy":
		return &e.Policy
	case "certificate":
		return &e.Certificate
	}
	return nil
}
