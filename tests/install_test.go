package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const readmeProgram = `package main

import (
	"context"
	"fmt"

	"highwater.example/highwater/host"
)

func main() { fmt.Println(run(context.Background())) }

func run(ctx context.Context) error {
`

// The README's example runs outside the checkout, on the committed module
// required from a git URL as docs/go.md says.
func TestTheReadmeExampleFromAGitURL(t *testing.T) {
	checkout, err := filepath.Abs("..")
	check(t, err)
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	run := func(dir string, command ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPRIVATE=git.example", "GOWORK=off", "GIT_ALLOW_PROTOCOL=file:https", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://"+checkout+".insteadOf", "GIT_CONFIG_VALUE_0=https://git.example/highwater")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", command, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	readme, err := os.ReadFile("../README.md")
	check(t, err)
	_, example, _ := strings.Cut(string(readme), "```go\n")
	example, _, _ = strings.Cut(example, "```")

	app := t.TempDir()
	check(t, os.WriteFile(filepath.Join(app, "main.go"), []byte(readmeProgram+example+"}\n"), 0o600))
	run(checkout, "go", "run", "./cmd/highwater", "init", filepath.Join(app, "project"))
	run(app, "go", "mod", "init", "app")
	run(app, "go", "mod", "edit", "-replace", "highwater.example/highwater=git.example/highwater.git@"+run(checkout, "git", "rev-parse", "HEAD"))
	run(app, "go", "mod", "tidy")
	if out := run(app, "go", "run", "."); !strings.HasPrefix(out, "highwater: write_down: sales's taint INTERNAL") {
		t.Fatalf("the example printed %q", out)
	}
}
