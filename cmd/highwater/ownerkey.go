package main

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/cmd/highwater/internal/keyfile"
)

// The key has a folder that ignores itself, so no .gitignore of the user's is touched.
const (
	ownerKeyFile = "keys/owner.key"
	ignoreFile   = "keys/.gitignore"
)

// keyFlags adds --key and --passphrase-file, and returns a function that finds the key for a project.
func (a *app) keyFlags(flags *cli.Flags) func(dir string) (*keyfile.Key, error) {
	named := flags.String("key", "", "the owner's private key `FILE`, or its .pub to sign in ssh-agent (default: the project's "+ownerKeyFile+")")
	passphraseFile := flags.String("passphrase-file", "", "read the key's passphrase from the first line of `FILE`")
	keys := map[string]*keyfile.Key{} // so that a passphrase is asked for once
	return func(dir string) (*keyfile.Key, error) {
		if dir == "" && *named == "" {
			return nil, cli.Usagef("the file is in no project, so name the owner's key with --key")
		}
		path := cmp.Or(*named, filepath.Join(dir, ownerKeyFile))
		if keys[path] == nil {
			key, err := keyfile.Read(path)
			if errors.Is(err, fs.ErrNotExist) && *named == "" {
				return nil, cli.Usagef("there is no %s, so name the owner's key with --key", path)
			} else if err != nil {
				return nil, err
			}
			key.Passphrase = func(path string) ([]byte, error) { return a.passphrase(path, *passphraseFile) }
			keys[path] = key
		}
		return keys[path], nil
	}
}
