package auditlog

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

var errMessage = errors.New("a message is not the msgpack of the ABI")

// isPlain marks the bytes that stand for themselves in a JSON string.
var isPlain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// transcoder appends the module's msgpack messages to a line as JSON. It reads
// the bytes itself, because a library's decoder costs as much as the decision.
type transcoder struct {
	in, out []byte
	// lossy is set by a string that is not UTF-8, which JSON cannot carry.
	lossy bool
	err   error
}

func (t *transcoder) put(text string) { t.out = append(t.out, text...) }

// message copies a map without two of its keys, and returns the value of the first.
func (t *transcoder) message(message []byte, lifted, dropped string) []byte {
	t.in = message
	t.put("{")
	value := t.members(t.mapSize(), "", lifted, dropped)
	t.put("}")
	return value
}

// inline copies a map's pairs into the object that is being written.
func (t *transcoder) inline(message []byte) {
	t.in = message
	t.members(t.mapSize(), ",")
}

// members copies n pairs, the first after separator, but for the keys without.
// It returns the bytes from the value of the first of those on.
func (t *transcoder) members(n int, separator string, without ...string) (first []byte) {
	for ; n > 0 && t.err == nil; n-- {
		key, start := t.word(t.code()), len(t.out)
		left := slices.Index(without, string(key))
		if left == 0 {
			first = t.in
		}
		if left >= 0 && n == 1 {
			break
		}
		t.put(separator)
		t.text(key)
		t.put(":")
		if t.value(); left >= 0 {
			t.out = t.out[:start]
		} else {
			separator = ","
		}
	}
	return first
}

func (t *transcoder) value() {
	switch code := t.code(); {
	case msgpcode.IsString(code):
		t.text(t.word(code))
	case code == msgpcode.True, code == msgpcode.False:
		t.out = strconv.AppendBool(t.out, code == msgpcode.True)
	case msgpcode.IsFixedNum(code):
		t.out = strconv.AppendInt(t.out, int64(int8(code)), 10)
	case code >= msgpcode.Uint8 && code <= msgpcode.Uint64:
		t.out = strconv.AppendUint(t.out, t.number(1<<(code-msgpcode.Uint8)), 10)
	case code >= msgpcode.Int8 && code <= msgpcode.Int64:
		size := 1 << (code - msgpcode.Int8)
		unused := 64 - 8*size
		t.out = strconv.AppendInt(t.out, int64(t.number(size))<<unused>>unused, 10)
	case code == msgpcode.Nil:
		t.put("null")
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		t.array(t.count(code, msgpcode.FixedArrayLow, msgpcode.Array16))
	default:
		t.put("{")
		t.members(t.count(code, msgpcode.FixedMapLow, msgpcode.Map16), "")
		t.put("}")
	}
}

func (t *transcoder) array(n int) {
	t.put("[")
	for i := 0; i < n && t.err == nil; i++ {
		if i > 0 {
			t.put(",")
		}
		t.value()
	}
	t.put("]")
}

func (t *transcoder) text(s []byte) {
	for _, c := range s {
		if !isPlain[c] {
			quoted, _ := json.Marshal(string(s)) // never fails
			t.out, t.lossy = append(t.out, quoted...), t.lossy || !utf8.Valid(s)
			return
		}
	}
	t.out = append(append(append(t.out, '"'), s...), '"')
}

func (t *transcoder) mapSize() int { return t.count(t.code(), msgpcode.FixedMapLow, msgpcode.Map16) }

// count reads the size of an array or a map, given the first codes of its short and long forms.
func (t *transcoder) count(code, short, long byte) int {
	switch {
	case code&^0x0f == short:
		return int(code - short)
	case code == long, code == long+1:
		return int(t.number(2 << (code - long)))
	}
	t.err = errMessage
	return 0
}

func (t *transcoder) word(code byte) []byte {
	switch {
	case msgpcode.IsFixedString(code):
		return t.take(uint64(code & msgpcode.FixedStrMask))
	case msgpcode.IsString(code):
		return t.take(t.number(1 << (code - msgpcode.Str8)))
	}
	t.err = errMessage
	return nil
}

func (t *transcoder) code() (code byte) {
	if len(t.in) == 0 {
		t.err = errMessage
		return 0
	}
	code, t.in = t.in[0], t.in[1:]
	return code
}

func (t *transcoder) number(size int) (n uint64) {
	for _, b := range t.take(uint64(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (t *transcoder) take(size uint64) (taken []byte) {
	if size > uint64(len(t.in)) {
		t.err = errMessage
		return nil
	}
	taken, t.in = t.in[:size], t.in[size:]
	return taken
}
