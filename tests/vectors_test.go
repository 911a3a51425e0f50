// Package tests holds what crosses folders.
package tests

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/engine"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withIntegers turns JSON's numbers into msgpack's integers.
func withIntegers(t *testing.T, value any) any {
	switch v := value.(type) {
	case json.Number:
		n, err := strconv.ParseUint(string(v), 10, 64)
		check(t, err)
		return n
	case []any:
		for i := range v {
			v[i] = withIntegers(t, v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withIntegers(t, v[key])
		}
	}
	return value
}

func readJSON(t *testing.T, text []byte, into any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	check(t, decoder.Decode(into))
}

// TestVectors plays each vector on the real module, and again with the state
// moved to a new instance after every step.
func TestVectors(t *testing.T) {
	pin, err := os.ReadFile("../host/highwater.wasm.sha256")
	check(t, err)
	module, err := engine.Compile(host.Module(), string(pin), engine.DefaultCacheDir())
	check(t, err)
	paths, err := filepath.Glob("vectors/*.json")
	if len(paths) == 0 {
		t.Fatal("no vectors", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { play(t, module, path, false) })
		t.Run(filepath.Base(path)+"/restored", func(t *testing.T) { play(t, module, path, true) })
	}
}

func play(t *testing.T, module *engine.Module, path string, restore bool) {
	text, err := os.ReadFile(path)
	check(t, err)
	var vector struct {
		Steps []struct{ Request, Expect map[string]any }
	}
	readJSON(t, text, &vector)
	keeper, err := engine.NewKeeper(module, nil)
	check(t, err)
	defer keeper.Close()

	for i, step := range vector.Steps {
		message, err := msgpack.Marshal(withIntegers(t, step.Request))
		check(t, err)
		message, err = keeper.Instance.Call(message)
		check(t, err)
		var response map[string]any
		check(t, msgpack.Unmarshal(message, &response))
		text, err := json.Marshal(response)
		check(t, err)
		readJSON(t, text, &response)
		for key, want := range step.Expect {
			if !reflect.DeepEqual(response[key], want) {
				t.Fatalf("step %d (%s): want %s = %v, got %s", i+1, step.Request["op"], key, want, text)
			}
		}
		if restore {
			_, err := keeper.Snapshot()
			check(t, err)
			check(t, keeper.Rebuild())
		}
	}
}
