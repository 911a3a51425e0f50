// Command first is built inside a copy of the first release, against its API.
//
//	first write DIR     fills a state directory, prints a line and waits to be killed
//	first open DIR      prints the outcome of opening one
//	first accept TOKEN  prints the outcome of accepting each envelope
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func start(opts ...host.Option) *host.Guard {
	g, p := must(host.New(append(opts, host.WithClock(fixture.Clock), host.WithHostKey(fixture.Key("b")))...)), fixture.Policy()
	p.Remote = map[string]policy.Remote{"a": {Hosts: []string{fixture.PublicKey("a")}}}
	check(g.Configure(p))
	for _, id := range []string{"a", "b", "c"} {
		check(g.Register(fixture.Agent(id, policy.Restricted)))
	}
	return g
}

func main() {
	switch os.Args[1] {
	case "write":
		g := start(host.WithStateDir(os.Args[2]))
		converse(g, "snapshot")
		check(g.Close())
		g = start(host.WithStateDir(os.Args[2]))
		converse(g, "tail")
		check(g.Revoke("c"))
		fmt.Println("written")
		must(io.ReadAll(os.Stdin))
	case "open":
		_, err := host.New(host.WithStateDir(os.Args[2]))
		fmt.Println(err)
	case "accept":
		g := start()
		for _, envelope := range os.Args[2:] {
			in, err := g.Accept(context.Background(), host.Arrival{Agent: "b", Envelope: envelope})
			if err != nil {
				fmt.Println(err.(*host.Denial).Code)
			} else {
				fmt.Println(in.Session.Taint())
			}
		}
	}
}

func converse(g *host.Guard, where string) {
	read := func(id, tool string) *host.Session {
		s := must(g.Open(host.Conversation{Agent: "a", User: "u", ID: id + " in the " + where}))
		check(s.Tool(tool))
		return s
	}
	read("live", "wiki")
	must(read("closed", "crm").Close())
	must(read("reset", "payroll").Reset("u"))
	check(must(read("callee", "web").Invoke("b", "work")).Tool("payroll"))
	if read("denied", "crm").Output("blog") == nil {
		panic("allowed")
	}
}
