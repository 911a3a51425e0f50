package tests

import (
	"bytes"
	"testing"

	"highwater.example/highwater/abi"
	"highwater.example/highwater/tests/internal/drive"
	"highwater.example/highwater/tests/internal/traffic"
)

// The build rewrites what Go's linker gives it (internal/finish). The module
// must still answer as the same source does when compiled for this machine.
func TestTheModuleAnswersAsItsSourceDoes(t *testing.T) {
	module, source, generator := drive.Start(t), abi.NewMachine(), traffic.New(7, traffic.All)
	both := func(message []byte) []byte {
		got, want := module.Call(message), source.Call(message)[4:]
		if !bytes.Equal(got, want) {
			t.Fatalf("%q: the module gives %q, and its source %q", message, got, want)
		}
		return got
	}
	for i := range 30_000 {
		r := generator.Next()
		message := drive.Encode(r)
		generator.Saw(r, drive.Decode(both(message)))
		if i%10 == 0 && r.Op != "revoke" && r.Op != "configure" {
			both(generator.Garble(message))
		}
	}
	if !bytes.Equal(module.Snapshot(), source.Snapshot()[4:]) {
		t.Fatal("their snapshots differ")
	}
}
