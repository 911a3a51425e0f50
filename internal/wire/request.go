// Package wire is the Go host's side of docs/abi.md, on vmihailenco/msgpack.
package wire

import (
	"bytes"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"

	"highwater.example/highwater/policy"
)

func init() {
	// The library would send a TextMarshaler as binary, which the ABI refuses.
	msgpack.Register(policy.Level(0), func(e *msgpack.Encoder, v reflect.Value) error {
		return e.EncodeString(policy.Level(v.Uint()).String())
	}, nil)
}

// Request is a request. A zero field is left out, but for Now.
type Request struct {
	Op                                       string
	Now                                      int64
	Explain, Audit, Withhold, Final, Durable bool
	Level, Taint                             policy.Level
	Session, To                              uint64

	Agent, User, StoredUser, Conversation string
	Task, Tool, Channel                   string
	Recipients                            []string
	Calls                                 []Call

	// Each is a value of package policy, or for parse a document.
	Policy, Certificate any
	Through             *int64

	Key, ID, Digest, Envelope, Receipt string
}

// Call is one tool call of a batch.
type Call struct {
	Tool       string   `json:"tool"`
	Recipients []string `json:"recipients,omitempty"`
}

// Codec encodes requests and decodes responses, one at a time, reusing its buffers.
type Codec struct {
	out     bytes.Buffer
	encoder *msgpack.Encoder
	fields  byte
	err     error

	message []byte
	in      bytes.Reader
	decoder *msgpack.Decoder
	plain   bool                 // the response at hand has only the common fields, and perhaps audit
	allows  map[string]*Response // plain allows, by their bytes before the handle
}

// NewCodec returns a codec.
func NewCodec() *Codec {
	c := &Codec{allows: map[string]*Response{}}
	c.encoder, c.decoder = msgpack.NewEncoder(&c.out), msgpack.NewDecoder(&c.in)
	c.encoder.SetCustomStructTag("json")
	c.encoder.UseCompactInts(true)
	c.decoder.SetCustomStructTag("json")
	return c
}

// Encode returns the request's bytes, valid until the next call. It goes field
// by field, because reflection would cost more than the decision.
func (c *Codec) Encode(r *Request) ([]byte, error) {
	c.out.Reset()
	c.fields, c.err = 0, nil
	c.out.WriteByte(0) // the map's header, once its size is known

	c.text("op", r.Op)
	c.key("now")
	c.check(c.encoder.EncodeInt(r.Now))
	c.handle("session", r.Session)
	c.text("agent", r.Agent)
	c.text("task", r.Task)
	c.text("tool", r.Tool)
	c.text("channel", r.Channel)
	if len(r.Recipients) > 0 {
		c.key("recipients")
		c.check(c.encoder.EncodeArrayLen(len(r.Recipients)))
		for _, recipient := range r.Recipients {
			c.check(c.encoder.EncodeString(recipient))
		}
	}
	c.flag("audit", r.Audit)
	c.flag("explain", r.Explain)
	if r.Taint != 0 {
		c.text("taint", r.Taint.String())
	}
	if r.Op != "tool" && r.Op != "output" && r.Op != "invoke" && r.Op != "complete" {
		c.rareFields(r)
	}

	message := c.out.Bytes()
	message[0] = 0x80 | c.fields // no operation takes more than 15
	return message, c.err
}

func (c *Codec) rareFields(r *Request) {
	c.handle("to", r.To)
	c.text("user", r.User)
	c.text("stored_user", r.StoredUser)
	c.text("conversation", r.Conversation)
	if r.Level != 0 {
		c.text("level", r.Level.String())
	}
	c.flag("withhold", r.Withhold)
	if r.Calls != nil {
		c.value("calls", r.Calls)
	}
	if r.Policy != nil {
		c.value("policy", r.Policy)
	}
	if r.Certificate != nil {
		c.value("certificate", r.Certificate)
	}
	if r.Through != nil {
		c.value("through", *r.Through)
	}
	c.text("key", r.Key)
	c.text("id", r.ID)
	c.text("digest", r.Digest)
	c.text("envelope", r.Envelope)
	c.text("receipt", r.Receipt)
	c.flag("final", r.Final)
	c.flag("durable", r.Durable)
}

func (c *Codec) check(err error) {
	if err != nil {
		c.err = err
	}
}

func (c *Codec) key(name string) {
	c.fields++
	c.out.Write(append(append(c.out.AvailableBuffer(), 0xa0|byte(len(name))), name...)) // all are short
}

func (c *Codec) text(name, value string) {
	if value != "" {
		c.pair(name, value)
	}
}

func (c *Codec) pair(name, value string) {
	c.key(name)
	c.check(c.encoder.EncodeString(value))
}

func (c *Codec) handle(name string, value uint64) {
	if value != 0 {
		c.key(name)
		c.check(c.encoder.EncodeUint(value))
	}
}

func (c *Codec) flag(name string, set bool) {
	if set {
		c.key(name)
		c.check(c.encoder.EncodeBool(true))
	}
}

func (c *Codec) value(name string, value any) {
	c.key(name)
	c.check(c.encoder.Encode(value))
}
