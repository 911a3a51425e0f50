// Command first-opa does with OPA what command first does with Highwater.
//
//	first-opa WORLD.json
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/open-policy-agent/opa/v1/rego"
)

func main() {
	var world struct {
		OPA struct {
			Policy string
			Data   map[string]any
			Inputs []any
		}
	}
	text, err := os.ReadFile(os.Args[1])
	if err == nil {
		err = json.Unmarshal(text, &world)
	}
	if err != nil {
		log.Fatal(err)
	}
	results, err := rego.New(rego.Query("data.delegation.allow"), rego.Module("delegation.rego", world.OPA.Policy),
		rego.Data(world.OPA.Data), rego.Input(world.OPA.Inputs[0])).Eval(context.Background())
	if !results.Allowed() {
		log.Fatal("denied: ", err)
	}
	fmt.Println("allowed")
}
