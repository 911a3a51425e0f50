// Command first-cedar does with cedar-go what command first does with Highwater.
//
//	first-cedar WORLD.json
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/cedar-policy/cedar-go"
)

func main() {
	var world struct {
		Cedar struct {
			Policy   string
			Requests []cedar.Request
			Entities []cedar.EntityMap
		}
	}
	text, err := os.ReadFile(os.Args[1])
	check(err)
	check(json.Unmarshal(text, &world))
	policies, err := cedar.NewPolicySetFromBytes("delegation.cedar", []byte(world.Cedar.Policy))
	check(err)
	if decision, _ := cedar.Authorize(policies, world.Cedar.Entities[0], world.Cedar.Requests[0]); decision == cedar.Allow {
		fmt.Println("allowed")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
