package abi

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

// any reads whatever value comes next, with the reader's own methods.
func (r *reader) any() any {
	switch tag := r.peek(); {
	case r.null():
		return nil
	case isInteger(tag):
		return json.Number(strconv.FormatUint(r.integer(), 10))
	case isText(tag):
		return string(r.text(MaxRequest))
	case isList(tag):
		list := make([]any, r.listLength(maxEntries))
		for i := range list {
			list[i] = r.any()
		}
		return list
	case isMap(tag):
		return readTable(r, (*reader).any)
	}
	return r.boolean()
}

// TestMsgpackSuite reads kawanet/msgpack-test-suite: every encoding of what
// JSON can say gives its value, and every other is refused.
func TestMsgpackSuite(t *testing.T) {
	text, err := os.ReadFile("../../shared/public/msgpack-test-suite.json")
	if err != nil {
		t.Skip("the suite is not beside this checkout")
	}
	var suite map[string][]map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&suite); err != nil {
		t.Fatal(err)
	}
	accepted := 0
	for group, cases := range suite {
		for _, c := range cases {
			want, sayable := suiteValue(c)
			for _, spelling := range c["msgpack"].([]any) {
				message, _ := hex.DecodeString(strings.ReplaceAll(spelling.(string), "-", ""))
				r := &reader{b: message}
				got := r.any()
				r.end()
				isFloat := message[0] == 0xca || message[0] == 0xcb
				if ok := r.fault == nil; ok != (sayable && !isFloat) || ok && !reflect.DeepEqual(got, want) {
					t.Errorf("%s %s: got %v, %v; want %v", group, spelling, got, r.fault, want)
				} else if ok {
					accepted++
				}
			}
		}
	}
	if accepted == 0 {
		t.Fatal("no case was accepted")
	}
}

func suiteValue(c map[string]any) (value any, sayable bool) {
	for _, kind := range []string{"nil", "bool", "string", "array", "map"} {
		if value, ok := c[kind]; ok {
			return value, true
		}
	}
	number, _ := c["number"].(json.Number)
	n, err := strconv.ParseUint(string(number), 10, 64)
	return number, err == nil && n <= maxInteger
}

func TestWriterAgreesWithTheLibrary(t *testing.T) {
	for _, n := range []int{0, 1, 3, 4, 5, 7, 8, 9, 17, 15, 16, 31, 32, 127, 128, 255, 256, 65535, 65536} {
		var want bytes.Buffer
		library, text := msgpack.NewEncoder(&want), strings.Repeat("abcdefghijklmnopq", n)[:n]
		for _, err := range []error{
			library.EncodeUint(uint64(n)), library.EncodeUint(uint64(n) << 16), library.EncodeString(text), library.EncodeArrayLen(n), library.EncodeMapLen(n),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		w := writer{make([]byte, 0, 64)}
		w.integer(uint64(n))
		w.integer(uint64(n) << 16)
		w.text(text)
		w.listOf(n)
		w.mapOf(n)
		if !bytes.Equal(w.b, want.Bytes()) {
			t.Errorf("size %d is written differently", n)
		}
	}
}
