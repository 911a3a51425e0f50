package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func play(t *testing.T, state string) {
	t.Helper()
	var out strings.Builder
	if err := run(&out, state); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	var decisions []string
	for line := range strings.Lines(out.String()) {
		if strings.HasPrefix(line, "  allow") || strings.HasPrefix(line, "  DENY") {
			decisions = append(decisions, strings.Join(strings.Fields(line), " "))
		}
	}
	want := []string{
		"allow ok configure",
		"allow ok register sales", "allow ok register analyst", "allow ok register forecaster", "allow ok register copywriter",
		"allow ok open sales taint PUBLIC",
		"allow ok sales invoke analyst taint PUBLIC",
		"allow ok analyst tool crm_query taint CONFIDENTIAL",
		"DENY depth analyst invoke forecaster taint CONFIDENTIAL",
		"DENY cycle analyst invoke sales taint CONFIDENTIAL",
		"DENY reset_forbidden analyst reset taint CONFIDENTIAL",
		"allow ok analyst complete taint CONFIDENTIAL",
		"DENY write_down sales output blog taint CONFIDENTIAL",
		"DENY ceiling sales invoke copywriter taint CONFIDENTIAL",
		"allow ok sales output chat taint CONFIDENTIAL",
		"allow ok sales reset taint PUBLIC",
		"allow ok sales output blog taint PUBLIC",
		"allow ok sales close",
	}
	if !slices.Equal(decisions, want) {
		t.Errorf("the story went another way:\n%s", &out)
	}
}

func TestStory(t *testing.T) { play(t, "") }

func TestTwoRunsLeaveOneLogThatVerifies(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	play(t, state)
	play(t, state)
	if out, err := exec.Command("go", "run", "../../cmd/highwater", "audit", "verify", state).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
