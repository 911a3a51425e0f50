package main

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/cmd/highwater/internal/keyfile"
	"highwater.example/highwater/host"
	"highwater.example/highwater/host/sign"
	"highwater.example/highwater/internal/document"
)

//go:embed starter
var starter embed.FS

// The key has a folder that ignores itself, so no .gitignore of the user's is touched.
const (
	ownerKeyFile = "keys/owner.key"
	ignoreFile   = "keys/.gitignore"
)

var (
	starterAgents    = []string{"agents/sales.yaml", "agents/analyst.yaml"}
	starterDocuments = append([]string{"policy.yaml", "scenario.yaml"}, starterAgents...)
)

func (a *app) initProject(flags *cli.Flags, args []string) error {
	dirs, err := flags.Parse(args, 0, 1)
	if err != nil {
		return err
	}
	dir := append(dirs, ".")[0]
	names := append([]string{ignoreFile, ownerKeyFile}, starterDocuments...)
	if err := checkVacant(dir, names); err != nil {
		return err
	}
	public, err := a.writeStarter(dir)
	if err != nil {
		return err
	}
	var files, lines []string
	for _, name := range names {
		files, lines = append(files, filepath.Join(dir, name)), append(lines, "wrote "+filepath.Join(dir, name))
	}
	return a.print(map[string]any{"files": files, "public_key": public},
		append(lines, "", "Next, in that folder: highwater check, then highwater run")...)
}

// checkVacant refuses before anything is written, also where a document is
// there under another extension.
func checkVacant(dir string, names []string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return taken(path)
		}
		if filepath.Ext(name) != ".yaml" {
			continue
		}
		other, err := document.Find(filepath.Dir(path), filepath.Base(path[:len(path)-len(".yaml")]))
		if other != "" {
			return taken(other)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (a *app) writeStarter(dir string) (public string, err error) {
	guard, err := host.New()
	if err != nil {
		return "", err
	}
	defer func() { _ = guard.Close() }()
	key, keyText, err := keyfile.Generate()
	if err != nil {
		return "", err
	}
	if public, err = sign.PublicKey(key); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(dir, "agents"), 0o755); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(dir, "keys"), 0o700); err != nil {
		return "", err
	}
	if err := createFile(filepath.Join(dir, ignoreFile), []byte("*\n"), 0o644); err != nil {
		return "", err
	}
	if err := createFile(filepath.Join(dir, ownerKeyFile), keyText, 0o600); err != nil {
		return "", err
	}

	values := map[string]string{"public_key": public, "created_at": stamp(a.now), "expires_at": stamp(a.now.AddDate(1, 0, 0))}
	for _, name := range starterDocuments {
		template, err := starter.ReadFile("starter/" + name)
		if err != nil {
			return "", err
		}
		text := os.Expand(string(template), func(name string) string { return values[name] })
		if err := createFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return "", err
		}
	}
	s := signer{guard: guard, key: key, now: a.now}
	for _, name := range starterAgents {
		if _, err := s.signFile(filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	return public, nil
}
