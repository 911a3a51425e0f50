package main

import (
	"crypto"

	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/cmd/highwater/internal/keyfile"
	"highwater.example/highwater/host/sign"
)

func (a *app) keygen(flags *cli.Flags, args []string) error {
	paths, err := flags.Parse(args, 1, 1)
	if err != nil {
		return err
	}
	key, text, err := keyfile.Generate()
	if err != nil {
		return err
	}
	if err := createFile(paths[0], text, 0o600); err != nil {
		return err
	}
	return a.printKey(paths[0], key)
}

func (a *app) pubkey(flags *cli.Flags, args []string) error {
	paths, err := flags.Parse(args, 1, 1)
	if err != nil {
		return err
	}
	key, err := keyfile.Read(paths[0])
	if err != nil {
		return err
	}
	return a.printKey(paths[0], key)
}

func (a *app) printKey(path string, key crypto.Signer) error {
	public, err := sign.PublicKey(key)
	if err != nil {
		return err
	}
	return a.print(map[string]string{"file": path, "public_key": public}, public)
}
