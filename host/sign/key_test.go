package sign

import (
	"strings"
	"testing"
)

func TestAKeyGivenAsThePathIsNotEchoed(t *testing.T) {
	if _, err := ReadKey("-----BEGIN PRIVATE KEY-----\nsecret"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Fatal(err)
	}
}
