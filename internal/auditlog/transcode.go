package auditlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// transcoder appends the module's msgpack messages to a line as JSON. It builds
// no values on the way, which would cost several times as much as the decision.
type transcoder struct {
	out []byte
	// lossy is set by a string that is not UTF-8, which JSON cannot carry.
	lossy bool
	err   error

	message []byte
	in      bytes.Reader
	decoder *msgpack.Decoder
}

func (t *transcoder) open(message []byte) {
	if t.decoder == nil {
		t.decoder = msgpack.NewDecoder(&t.in)
	}
	t.message = message
	t.in.Reset(message)
}

func (t *transcoder) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *transcoder) put(text string) { t.out = append(t.out, text...) }

// object copies a map without some keys, and returns the bytes from the value of "audit" on, if that is one.
func (t *transcoder) object(without ...string) (audit []byte) {
	t.put("{")
	audit = t.members("", without)
	t.put("}")
	return audit
}

// members copies a map's pairs, the first after separator.
func (t *transcoder) members(separator string, without []string) (audit []byte) {
	n, err := t.decoder.DecodeMapLen()
	for t.check(err); n > 0 && t.err == nil; n-- {
		key := t.word()
		if slices.Contains(without, string(key)) {
			if string(key) == "audit" {
				audit = t.message[len(t.message)-t.in.Len():]
			}
			if n > 1 { // only a whole message has keys left out, so nothing follows its last
				t.check(t.decoder.Skip())
			}
			continue
		}
		t.put(separator)
		t.text(key)
		t.put(":")
		t.value()
		separator = ","
	}
	return audit
}

func (t *transcoder) value() {
	code, err := t.decoder.PeekCode()
	switch {
	case err != nil:
	case msgpcode.IsString(code):
		t.text(t.word())
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		t.object()
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		t.array()
	case code == msgpcode.Nil:
		t.put("null")
		err = t.decoder.DecodeNil()
	case code == msgpcode.True, code == msgpcode.False:
		t.out = strconv.AppendBool(t.out, code == msgpcode.True)
		err = t.decoder.Skip()
	default:
		var n int64
		n, err = t.decoder.DecodeInt64()
		t.out = strconv.AppendInt(t.out, n, 10)
	}
	t.check(err)
}

func (t *transcoder) array() {
	n, err := t.decoder.DecodeArrayLen()
	t.check(err)
	t.put("[")
	for i := 0; i < n && t.err == nil; i++ {
		if i > 0 {
			t.put(",")
		}
		t.value()
	}
	t.put("]")
}

// word reads a string without copying it.
func (t *transcoder) word() []byte {
	size, err := t.decoder.DecodeBytesLen()
	if err != nil || size < 0 || size > t.in.Len() {
		t.check(errors.Join(err, io.ErrUnexpectedEOF))
		return nil
	}
	end, err := t.in.Seek(int64(size), io.SeekCurrent)
	t.check(err)
	return t.message[int(end)-size : end]
}

func (t *transcoder) text(s []byte) {
	for _, c := range s {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, err := json.Marshal(string(s))
			t.check(err)
			t.out, t.lossy = append(t.out, quoted...), t.lossy || !utf8.Valid(s)
			return
		}
	}
	t.out = append(append(append(t.out, '"'), s...), '"')
}
