package servers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func read(t *testing.T, text string) ([]*Server, error) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestFileAsUsersSaveIt(t *testing.T) {
	t.Setenv("TOKEN", "hunter2222")
	list, err := read(t, "\ufeff{\"theme\": 1, \"mcpServers\": {\r\n"+`"off": {"disabled": true},
		"my_db": {"command": "db", "args": ["-p", 5432, "${env:TOKEN}", "${ABSENT:-x}", "$TOKEN"], "env": {"DEBUG": true}, "autoApprove": []}}}`)
	if err != nil || len(list) != 1 {
		t.Fatal(list, err)
	}
	if s := list[0]; !slices.Equal(s.args, []string{"-p", "5432", "hunter2222", "x", "$TOKEN"}) || s.env["DEBUG"] != "true" {
		t.Errorf("got %q and %q", s.args, s.env)
	}
}

func TestFaultsNameTheirCauseAndNoValue(t *testing.T) {
	for entries, want := range map[string]string{
		`"a__b": {"command": "x"}`:                      "rename it",
		`"a_": {"command": "x"}`:                        "rename it",
		`"my files": {"command": "x"}`:                  "rename it",
		`"a": {}`:                                       "either",
		`"a": {"url": "ftp://hunter2222"}`:              "url: must",
		`"a": {"command": "x", "args": "hunter2222"}`:   "args: must be a list",
		`"a": {"command": "x", "env": {"K": "${NO_}"}}`: "env.K: the environment variable NO_ is not set",
		`"a": {"command": "x"}, "a": {"command": "y"}`:  "line 1",
	} {
		_, err := read(t, `{"mcpServers": {`+entries+`}}`)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %v, want %q", entries, err, want)
		}
	}
}

func TestInspectSendsHeadersAndHidesThem(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, &mcp.ServerOptions{PageSize: 1})
	for _, name := range []string{"a", "b", "resources/read"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, nil)
	}
	get := func(*http.Request) *mcp.Server { return server }
	for kind, handler := range map[string]http.Handler{"http": mcp.NewStreamableHTTPHandler(get, nil), "sse": mcp.NewSSEHandler(get, nil)} {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer hunter2222" {
				http.Error(w, "who?", http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		list, err := read(t, fmt.Sprintf(`{"mcpServers": {"s": {"type": %q, "url": "%s/?key=hunter3333", "headers": {"Authorization": "Bearer hunter2222"}}}}`, kind, web.URL))
		if err != nil {
			t.Fatal(err)
		}
		if offer, err := list[0].Inspect(t.Context()); err != nil || len(offer.Tools) != 2 {
			t.Errorf("%s: got %v, %v", kind, offer, err)
		}
		web.Close()
		if _, err := list[0].Inspect(t.Context()); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

func TestASecretIsHiddenDecodedAndQuotedToo(t *testing.T) {
	list, err := read(t, `{"mcpServers": {"db": {"command": "db", "args": ["postgres://me:hunter%212222@db"], "env": {"KEY": "hunter3333\\hunter4444"}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	if text := list[0].redact(fmt.Sprintf("hunter!2222 and %q", list[0].env["KEY"])); strings.Contains(text, "hunter") {
		t.Error(text)
	}
}
