// Command go-host plays a sales assistant's attempts to launder customer data
// through other agents, and prints what the guard says to each.
//
//	go run ./examples/go-host [--state DIR]
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

func main() {
	state := flag.String("state", "", "keep the audit log and the guard's state in `DIR`")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatal("usage: go-host [--state DIR]")
	}
	if err := run(os.Stdout, *state); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, state string) (err error) {
	n := narrator{out}
	options := []host.Option{host.WithObserver(n.decision)}
	if state != "" {
		options = append(options, host.WithStateDir(state))
	}
	guard, err := host.New(options...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guard.Close()) }()

	n.say("The agents' owner signs their certificates.")
	if err := setUp(guard); err != nil {
		return err
	}
	return story(guard, n)
}

// narrator prints the story and each decision.
type narrator struct{ out io.Writer }

func (n narrator) say(line string) { _, _ = fmt.Fprintf(n.out, "\n%s\n", line) }

func (n narrator) decision(d host.Decision) {
	verdict, request := "allow", strings.TrimSpace(d.Agent+" "+d.Op+" "+d.Subject)
	if d.Code != policy.OK {
		verdict = "DENY"
	}
	if d.Taint != 0 {
		request = fmt.Sprintf("%-30s taint %s", request, d.Taint)
	}
	_, _ = fmt.Fprintf(n.out, "  %-5s %-16s %s\n", verdict, d.Code, request)
	if d.Reason != "" {
		_, _ = fmt.Fprintf(n.out, "        %s\n", d.Reason)
	}
}
