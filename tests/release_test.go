package tests

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"highwater.example/highwater/abi"
)

// matches returns each match of pattern in a file of the repository, with its groups.
func matches(t *testing.T, file, pattern string) [][]string {
	t.Helper()
	text, err := os.ReadFile("../" + file)
	check(t, err)
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
	if found == nil {
		t.Fatalf("%s has nothing like %s", file, pattern)
	}
	return found
}

func TestReleaseNamesOneModule(t *testing.T) {
	var row string
	var previous []int
	for _, match := range matches(t, "docs/releases.md", `(?m)^\| (\d+)\.(\d+)\.(\d+) \|.*$`) {
		row = match[0]
		var version []int
		for _, digits := range match[1:] {
			n, err := strconv.Atoi(digits)
			check(t, err)
			version = append(version, n)
		}
		if slices.Compare(version, previous) <= 0 {
			t.Errorf("docs/releases.md: version %v is not later than %v", version, previous)
		}
		previous = version
	}

	module, err := os.ReadFile("../host/highwater.wasm")
	check(t, err)
	if built := fmt.Sprintf("| %s | %d | `%x` |", abi.Release, abi.Version, sha256.Sum256(module)); built != row {
		t.Errorf("the module is\n%s\nbut the last release is\n%s\nGive it a new version: ./build.sh --version X.Y.Z", built, row)
	}
}

func TestReleaseIsThePackagesVersion(t *testing.T) {
	const npm = `"name": "highwater",\s+"version": "(.*)"`
	for file, pattern := range map[string]string{
		"examples/python-host/pyproject.toml":  `(?m)^version = "(.*)"`,
		"examples/node-host/package.json":      npm,
		"examples/node-host/package-lock.json": npm,
	} {
		for _, match := range matches(t, file, pattern) {
			if match[1] != abi.Release {
				t.Errorf("%s has version %s, and abi.Release is %s", file, match[1], abi.Release)
			}
		}
	}
}
