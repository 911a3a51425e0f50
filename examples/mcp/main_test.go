package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestMain lets the test binary stand in for the program, and so for its server too.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_EXAMPLE") != "" {
		main()
		return
	}
	m.Run()
}

func TestExample(t *testing.T) {
	t.Setenv("RUN_EXAMPLE", "1")
	out, err := exec.Command(os.Args[0]).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	want := []string{
		"Globex is about to sign", "3 articles on Globex", "highwater: write_down", "highwater: write_down",
		"sent to cfo@acme.example", "Deals above", "highwater: unknown_tool",
	}
	results := strings.Split(string(out), "    -> ")[1:]
	if len(results) != len(want) {
		t.Fatalf("got %d results:\n%s", len(results), out)
	}
	for i, result := range results {
		if !strings.HasPrefix(result, want[i]) {
			t.Errorf("result %d is %q, want %q", i+1, result, want[i])
		}
	}
}
