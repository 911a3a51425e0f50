package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

var errNotInAgent = errors.New("ssh-agent does not hold the private key")

// signInAgent has ssh-agent sign. For Ed25519 that is a plain signature of the message.
func signInAgent(public ed25519.PublicKey, message []byte) ([]byte, error) {
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, fmt.Errorf("%w: SSH_AUTH_SOCK is not set", errNotInAgent)
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotInAgent, err)
	}
	defer func() { _ = conn.Close() }()

	client := agent.NewClient(conn)
	held, err := client.List()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotInAgent, err)
	}
	if !slices.ContainsFunc(held, func(k *agent.Key) bool { return bytes.Equal(k.Blob, key.Marshal()) }) {
		return nil, fmt.Errorf("%w; add it with ssh-add", errNotInAgent)
	}
	signature, err := client.Sign(key, message)
	if err == nil {
		err = key.Verify(message, signature)
	}
	if err != nil {
		return nil, fmt.Errorf("ssh-agent did not sign: %w", err)
	}
	return signature.Blob, nil
}
