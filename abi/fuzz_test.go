package abi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gowebpki/jcs"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"highwater.example/highwater/policy"
)

// libraryRead reads a whole message with vmihailenco/msgpack, and reports
// whether it is one that JSON can say. Numbers come as json.Number.
func libraryRead(message []byte) (value any, ok bool) {
	in := bytes.NewReader(message)
	value, ok = libraryValue(msgpack.NewDecoder(in))
	return value, ok && in.Len() == 0
}

func libraryValue(d *msgpack.Decoder) (any, bool) {
	switch code, err := d.PeekCode(); {
	case err != nil || msgpcode.IsBin(code) || msgpcode.IsExt(code):
		return nil, false
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		n, err := d.DecodeArrayLen()
		list, ok := []any{}, err == nil && n <= maxEntries
		for ; ok && n > 0; n-- {
			var item any
			item, ok = libraryValue(d)
			list = append(list, item)
		}
		return list, ok
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		n, err := d.DecodeMapLen()
		table, ok := map[string]any{}, err == nil && n <= maxEntries
		for ; ok && n > 0; n-- {
			key, good := libraryValue(d)
			name, isName := key.(string)
			if _, repeated := table[name]; !good || !isName || repeated || len(name) > maxName {
				return nil, false
			}
			table[name], ok = libraryValue(d)
		}
		return table, ok
	}
	value, err := d.DecodeInterfaceLoose()
	switch v := value.(type) {
	case int64:
		return json.Number(strconv.FormatInt(v, 10)), err == nil && 0 <= v && v <= 1<<53
	case uint64:
		return json.Number(strconv.FormatUint(v, 10)), err == nil && v <= 1<<53
	case string:
		return v, err == nil && utf8.ValidString(v)
	case bool, nil:
		return v, err == nil
	}
	return nil, false
}

// libraryWrite writes a value with sorted keys and 8-byte integers.
func libraryWrite(t testing.TB, value any) []byte {
	var out bytes.Buffer
	if err := msgpack.NewEncoder(&out).SetSortMapKeys(true).Encode(withIntegers(value)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func withIntegers(value any) any {
	switch v := value.(type) {
	case json.Number:
		n, _ := v.Int64()
		return n
	case []any:
		list := make([]any, len(v))
		for i := range v {
			list[i] = withIntegers(v[i])
		}
		return list
	case map[string]any:
		table := map[string]any{}
		for key := range v {
			table[key] = withIntegers(v[key])
		}
		return table
	}
	return value
}

func fromJSON(t testing.TB, text []byte) (value map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

// vector returns the requests of the vectors whose names match.
func vector(f *testing.F, pattern string) (requests [][]byte) {
	paths, _ := filepath.Glob("../tests/vectors/" + pattern + ".json")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, step := range fromJSON(f, text)["steps"].([]any) {
			requests = append(requests, libraryWrite(f, step.(map[string]any)["request"]))
		}
	}
	if len(requests) == 0 {
		f.Fatal("no vectors")
	}
	return requests
}

func responseOf(t testing.TB, frame []byte) map[string]any {
	value, ok := libraryRead(frame[4:])
	response, _ := value.(map[string]any)
	if !ok || response["allow"] != (response["code"] == "ok") || response["allow"] == (response["reason"] != nil) {
		t.Fatalf("malformed response %q", frame)
	}
	return response
}

// FuzzValue holds the reader to the library: the same inputs pass, with the same values.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		"\xc0", "\xc3", "\xff", "\xd0\x7f", "\xd1\x80\x00", "\xcf\x00\x20\x00\x00\x00\x00\x00\x01", "\xca\x00\x00\x00\x00", "\xc4\x01a",
		"\xa1\xff", "\xdb\x00\x00\x00\x02é", "\xdd\xff\xff\xff\xff", "\x82\xa1a\x01\xa1a\x02", "\xde\x00\x01\xa0\xdc\x00\x01\x90", "\x81\x01\x01",
	} {
		f.Add([]byte(seed))
	}
	f.Add(vector(f, "cycle")[1])
	f.Fuzz(func(t *testing.T, message []byte) {
		want, sayable := libraryRead(message)
		r := &reader{b: message}
		got := r.any()
		if r.end(); (r.fault == nil) != sayable || sayable && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v; the library gives %#v, %v", got, r.fault, want, sayable)
		}
		r = &reader{b: message}
		r.skip(0)
		if r.end(); sayable && r.fault != nil && r.fault.Code != policy.Limit {
			t.Fatalf("skip refuses a good value: %v", r.fault)
		}
	})
}

var quickRequests = []string{
	"\x84\xa2op\xa4tool\xa3now\xcf\x00\x00\x01\x9e\x82\xa0\x1d\x00\xa7session\x01\xa4tool\xa9crm_query",
	"\x84\xa2op\xa6output\xa3now\xcf\x00\x00\x01\x9e\x82\xa0\x1d\x00\xa7session\xcc\x01\xa7channel\xd9\x04chat",
	"\x85\xa2op\xa6invoke\xa3now\xcf\x00\x00\x01\x9e\x82\xa0\x1d\x00\xa7session\xcd\x00\x01\xa5agent\xa1b\xa4task\xb2Work out win rates",
	"\x83\xa2op\xa8complete\xa3now\xcf\x00\x00\x01\x9e\x82\xa0\x1d\x00\xa7session\x02",
}

// readersAgree reports whether the quick reader accepts a message, and then
// requires that the general one reads the same request.
func readersAgree(t *testing.T, message []byte) (accepted bool) {
	var quick policy.Request
	if !readQuickly(message, &quick) {
		return false
	}
	var general request
	if fault := general.decode(message); fault != nil || !reflect.DeepEqual(quick, general.Request) {
		t.Fatalf("%q is quickly %+v, but else %+v, %v", message, quick, general.Request, fault)
	}
	return true
}

func TestReadersAgreeOnEveryChangeOfOneByte(t *testing.T) {
	for _, message := range quickRequests {
		if !readersAgree(t, []byte(message)) {
			t.Fatalf("%q is not read quickly", message)
		}
		for i := range len(message) {
			readersAgree(t, []byte(message[:i]))
			for value := range 256 {
				changed := []byte(message)
				changed[i] = byte(value)
				readersAgree(t, changed)
			}
		}
	}
}

// FuzzRequest sends any bytes to a guard that has live local and remote sessions.
func FuzzRequest(f *testing.F) {
	var states [][]byte
	for _, name := range []string{"laundering", "remote-caller", "remote-callee"} {
		m := NewMachine()
		for _, request := range vector(f, name) {
			state := bytes.Clone(m.Snapshot()[4:])
			f.Add(uint8(len(states)), request)
			states = append(states, state)
			m.Call(request)
		}
	}
	for _, request := range []string{
		`"op":"batch","session":1,"explain":true,"calls":[{"tool":"crm"},{"tool":"email","recipients":["a@acme.example"]}]`,
		`"op":"chain","session":1,"audit":true`, `"op":"message","session":1,"to":2`, `"op":"revoke","agent":"a","through":5`,
		`"op":"observe","session":1,"level":"RESTRICTED","withhold":true`, `"op":"lookup","tool":"crm"`, `"op":"close","session":1`,
		`"op":"parse","policy":{"Tools":{"t":{"integration":1,"action":"a","accepts":" public","returns":"Internal"}},"limits":{"invocations":"7"}}`,
	} {
		f.Add(uint8(len(states)-1), libraryWrite(f, fromJSON(f, []byte(`{"now":1780308000000,`+request+`}`))))
	}

	for _, message := range quickRequests {
		f.Add(uint8(len(states)-1), []byte(message))
	}

	f.Fuzz(func(t *testing.T, state uint8, message []byte) {
		readersAgree(t, message)
		restored := func(snapshot []byte) *Machine {
			m := NewMachine()
			if response := responseOf(t, m.Restore(snapshot)); response["allow"] != true {
				t.Fatal(response)
			}
			return m
		}
		start := states[int(state)%len(states)]
		m := restored(start)
		before := bytes.Clone(m.Snapshot())
		response := responseOf(t, m.Call(message))
		refused := response["code"] == "bad_request" || response["code"] == "limit"
		if (refused || response["changed"] != true) && !bytes.Equal(before, m.Snapshot()) {
			t.Fatalf("the state changed: %v", response)
		}
		if refused {
			return
		}
		restored(m.Snapshot()[4:])
		request, sayable := libraryRead(message)
		if !sayable && m.request.operation.name == "parse" {
			return // it reads a number as a name, as a map's key too
		}
		refusedCall := slices.ContainsFunc(m.request.Calls, func(call policy.Call) bool { return call.Refused != "" })
		if !sayable && refusedCall && response["allow"] == false {
			return // a batch goes on without a call that it cannot read
		}
		if !sayable {
			t.Fatalf("the library refuses a request that got %v", response)
		}
		if again := responseOf(t, restored(start).Call(libraryWrite(t, request))); !reflect.DeepEqual(again, response) {
			t.Fatalf("got %v, but as the library writes it %v", response, again)
		}
	})
}

// FuzzCertificate holds the signed bytes to gowebpki/jcs, and parse to giving back what it was given.
func FuzzCertificate(f *testing.F) {
	f.Add("a", "Sales", "2026-01-15T00:00:00Z", "owner", "crm,web", "read", "b,c", uint64(3), uint8(0))
	f.Add("\"\\\b\v\x00\x7f", "<é\u2028🐟>", "2024-02-29t23:59:60.1239+05:30", "", "", ",", "\ufffd", uint64(1<<53), uint8(15))
	f.Add("\xff", "", "2027-01-15", " 1", "", "", "", uint64(0), uint8(6))
	f.Fuzz(func(t *testing.T, id, name, created, owner, integrations, actions, callers string, depth uint64, bits uint8) {
		list := func(items string) []string { return strings.Split(items, ",")[1:] }
		c := policy.Certificate{
			AgentID: id, AgentName: name, CreatedAt: created, ExpiresAt: "2027-01-15T00:00:00Z",
			Owner:        policy.Owner{Type: name, ID: owner},
			Capabilities: policy.Capabilities{Integrations: list(integrations), Actions: list(actions), MaxClassification: policy.Level(1 + bits&3)},
			Delegation:   policy.Delegation{CanInvokeAgents: bits&4 != 0, CanBeInvokedBy: list(callers), MaxDelegationDepth: depth % (1<<53 + 1)},
		}
		if bits&8 != 0 {
			c.Owner.OrgID = &owner
		}
		// JSON cannot hold other bytes, and FuzzRequest shows that they are refused.
		if !utf8.ValidString(strings.Join([]string{id, name, created, owner, integrations, actions, callers}, " ")) {
			return
		}
		document := unsigned(t, c)
		if want := signedForm(t, document); string(c.SignedBytes()) != want {
			t.Fatalf("got %q, want %q", c.SignedBytes(), want)
		}

		parse := func(document any) map[string]any {
			return responseOf(t, NewMachine().Call(libraryWrite(t, map[string]any{"op": "parse", "now": 0, "certificate": document})))
		}
		parsed := parse(document)
		_, _, fault := c.Lifetime()
		if parsed["allow"] != true {
			if fault == nil && parsed["code"] != "limit" {
				t.Fatalf("a good certificate got %v", parsed)
			}
			return
		}
		if fault == nil && !reflect.DeepEqual(parsed["certificate"], document) {
			t.Fatalf("parse turned %v into %v", document, parsed["certificate"])
		}
		if want := signedForm(t, parsed["certificate"]); parsed["sign"] != base64.StdEncoding.EncodeToString([]byte(want)) {
			t.Fatalf("parse gives %v to sign, want %q", parsed["sign"], want)
		}
		if again := parse(parsed["certificate"]); !reflect.DeepEqual(again, parsed) {
			t.Fatalf("a second parse turned %v into %v", parsed, again)
		}
	})
}

func unsigned(t *testing.T, c policy.Certificate) map[string]any {
	text, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	document := fromJSON(t, text)
	delete(document, "signature")
	return document
}

func signedForm(t *testing.T, document any) string {
	text, err := json.Marshal(document)
	if err == nil {
		text, err = jcs.Transform(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return "highwater-cert-v1\n" + string(text)
}
