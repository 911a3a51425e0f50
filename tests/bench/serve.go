package main

import (
	"encoding/json"
	"maps"
	"os"
	"slices"

	"highwater.example/highwater/host"
)

// With BENCH_WORKER set to another run's scratch folder, the program only serves
// Go's lanes to that run. This file is copied into an earlier release's
// benchmark, so it uses nothing newer than the first.
func init() {
	b := &bench{scratch: os.Getenv("BENCH_WORKER")}
	if b.scratch == "" {
		return
	}
	lanes := map[string]lane{}
	addModule(lanes, "module", false)
	addModule(lanes, "module logged", true)
	addGuard(lanes, "api", b.guard("project"))
	addGuard(lanes, "api logged", b.guard("project", host.WithStateDir(b.emptyDir())))

	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	check(answers.Encode(object{"lanes": slices.Collect(maps.Keys(lanes))}))
	for order := [2]any{}; orders.Decode(&order) == nil; {
		check(answers.Encode(lanes[order[0].(string)](int(order[1].(float64)))))
	}
	os.Exit(0)
}
