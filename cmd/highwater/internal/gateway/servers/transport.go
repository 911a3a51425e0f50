package servers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// MaxMessage bounds each message from a server, in bytes.
	MaxMessage = 16 << 20
	// ChildMark is set in each command's environment, so that a gateway can tell
	// that it is listed in its own file.
	ChildMark = "HIGHWATER_GATEWAY_CHILD"
)

// Transport returns the means for one connection. Closing that, or ending the
// context that it was made with, ends the command and its children.
func (s *Server) Transport() mcp.Transport {
	client := &http.Client{Transport: headers(s.headers)}
	switch {
	case s.command != "":
		return command{s}
	case s.sse:
		return &mcp.SSEClientTransport{Endpoint: s.url, HTTPClient: client, MaxEventSize: MaxMessage}
	}
	return &mcp.StreamableClientTransport{Endpoint: s.url, HTTPClient: client, MaxEventSize: MaxMessage}
}

// headers go with every request. The SDK follows no redirect to another origin.
type headers map[string]string

func (h headers) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && !strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, MaxMessage)
	}
	return response, err
}

type command struct{ *Server }

func (c command) Connect(ctx context.Context) (mcp.Connection, error) {
	cmd := exec.Command(c.command, c.args...)
	cmd.Dir, cmd.WaitDelay = c.dir, time.Second
	if c.Stderr != nil {
		cmd.Stderr = &stderr{Server: c.Server}
	}
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "HIGHWATER_") })
	for name, value := range c.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, ChildMark+"=1")
	endGroup, err := startGroup(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting the shell that ends its command: %w", err)
	}
	connection, err := (&mcp.CommandTransport{Command: cmd, TerminateDuration: time.Second, MaxLineLength: MaxMessage}).Connect(ctx)
	if err != nil {
		endGroup()
	}
	switch {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist):
		return nil, errors.New(`its "command" or "cwd" was not found`)
	case err != nil:
		return nil, fmt.Errorf("starting its command: %w", errors.Unwrap(err))
	}
	end := sync.OnceValue(func() error {
		defer endGroup()
		return connection.Close()
	})
	context.AfterFunc(ctx, func() { _ = end() }) // a session would first wait for a command that no longer reads
	return child{connection, end}, nil
}

type child struct {
	mcp.Connection
	end func() error
}

func (c child) Close() error { return c.end() }
