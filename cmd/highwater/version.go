package main

import (
	"crypto/sha256"
	"fmt"

	"highwater.example/highwater/abi"
	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/host"
)

func (a *app) version(flags *cli.Flags, args []string) error {
	if _, err := flags.Parse(args, 0, 0); err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(host.Module()))
	return a.print(map[string]any{"release": abi.Release, "abi": abi.Version, "module_sha256": digest},
		fmt.Sprintf("highwater %s, ABI %d, module SHA-256 %s", abi.Release, abi.Version, digest))
}
