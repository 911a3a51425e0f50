package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	fileName  = regexp.MustCompile(`^# ([\w/-]+\.yaml)\n`)
)

// follow does what a page tells its reader to, in a new folder. A YAML block that
// begins with a file's name is that file, a diff changes the policy, and a console block is run.
func follow(t *testing.T, page string) {
	t.Helper()
	text := read(t, filepath.Join("../../docs", page))
	t.Chdir(t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	commands := 0
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		switch language, body := block[1], block[2]; language {
		case "yaml":
			if name := fileName.FindStringSubmatch(body); name != nil {
				write(t, name[1], withOwnerKey(t, body[len(name[0]):]))
			}
		case "diff":
			for hunk := range strings.SplitSeq(body, "@@\n") {
				applyHunk(t, hunk)
			}
		case "console":
			for _, exchange := range strings.Split("\n"+body, "\n$ ")[1:] {
				command, shown, _ := strings.Cut(exchange, "\n")
				enter(t, command, shown)
				commands++
			}
		}
	}
	if commands == 0 {
		t.Errorf("%s has no command", page)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func withOwnerKey(t *testing.T, text string) string {
	return strings.ReplaceAll(text, "PUBLIC_KEY", strings.TrimSpace(hw(t, 0, "pubkey keys/owner.key")))
}

func applyHunk(t *testing.T, hunk string) {
	t.Helper()
	var before, after string
	for line := range strings.Lines(hunk) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	if n := strings.Count(read(t, "policy.yaml"), before); n != 1 {
		t.Fatalf("this fits the policy in %d places:\n%s", n, hunk)
	}
	edit(t, "policy.yaml", before, after)
}

// enter runs a command, whose output must hold the lines shown, in their order. "..." stands for any.
func enter(t *testing.T, command, shown string) {
	t.Helper()
	command, comment, _ := strings.Cut(command, " # ")
	command, file, redirected := strings.Cut(command, " > ")
	program, arguments, _ := strings.Cut(strings.TrimSpace(command), " ")
	switch program {
	case "cd":
		t.Chdir(arguments)
	case "mkdir":
		if err := os.MkdirAll(strings.TrimPrefix(arguments, "-p "), 0o700); err != nil {
			t.Fatal(err)
		}
	case "highwater":
		out := hw(t, strings.Count(comment, "exits with 1"), arguments)
		if redirected {
			write(t, strings.TrimSpace(file), out)
		}
		rest, found := strings.Join(strings.Fields(out), " "), false
		for line := range strings.Lines(strings.ReplaceAll(shown, "...", "\n")) {
			if _, rest, found = strings.Cut(rest, strings.Join(strings.Fields(line), " ")); !found {
				t.Errorf("%s: no %q in\n%s", command, line, out)
				return
			}
		}
	default:
		t.Fatalf("cannot run %q", command)
	}
}

func TestTheDocsExamples(t *testing.T) {
	for _, page := range []string{"cli.md", "certificates.md", "scenarios.md", "analyze.md"} {
		t.Run(page, func(t *testing.T) { follow(t, page) })
	}
}

func TestTheGuideBuildsTheSupportExamplesPolicy(t *testing.T) {
	want := read(t, "../../examples/support/policy.yaml")
	follow(t, "guide.md")
	if got := read(t, "policy.yaml"); got != withOwnerKey(t, want) {
		t.Errorf("the guide ends with\n%s", got)
	}
}

func TestTheDocsNameEveryFlag(t *testing.T) {
	page := read(t, "../../docs/cli.md")
	for _, c := range commands {
		_, row, _ := strings.Cut(page, "\n| `"+c.name)
		row, _, _ = strings.Cut(row, "\n")
		for _, flag := range regexp.MustCompile(`(?m)^  (--[\w-]+)`).FindAllStringSubmatch(hw(t, 0, c.name+" --help"), -1) {
			if flag[1] != "--json" && !strings.Contains(row, "`"+flag[1]+"`") {
				t.Errorf("docs/cli.md does not give %s for %s", flag[1], c.name)
			}
		}
	}
}
