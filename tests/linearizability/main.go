// Checks with Porcupine that a history of reads, claims, releases and increments is linearizable.
// Reads a JSON array of operations on standard input. Exits 0 if it is, 1 if it is not, else 2.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

type operation struct {
	Kind    string // read, claim, release or increment
	Key     string
	Actor   string
	Outcome string // ok, refused (by its guard) or unknown
	Owner   string // as the reply has them
	Count   int64
	Call    int64
	Return  int64
}

type row struct {
	owner string
	count int64
}

// An operation with an unknown outcome never returns, so it may take effect after all others,
// which is the same as never.
func step(state, input, _ interface{}) (bool, interface{}) {
	before, op := state.(row), input.(operation)
	after, holds := before, true
	switch op.Kind {
	case "claim":
		holds, after.owner = before.owner == "", op.Actor
	case "release":
		holds, after.owner = before.owner == op.Actor, ""
	case "increment":
		after.count++
	}
	if !holds {
		after = before
	}
	switch op.Outcome {
	case "ok":
		return holds && after == row{op.Owner, op.Count}, after
	case "refused":
		return !holds && before.owner == op.Owner, after
	}
	return true, after
}

func byKey(history []porcupine.Operation) [][]porcupine.Operation {
	groups := map[string][]porcupine.Operation{}
	for _, each := range history {
		key := each.Input.(operation).Key
		groups[key] = append(groups[key], each)
	}
	var parts [][]porcupine.Operation
	for _, group := range groups {
		parts = append(parts, group)
	}
	return parts
}

func main() {
	var operations []operation
	if err := json.NewDecoder(os.Stdin).Decode(&operations); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	var history []porcupine.Operation
	for _, op := range operations {
		if op.Outcome == "unknown" {
			op.Return = 1 << 62
		}
		history = append(history, porcupine.Operation{Input: op, Call: op.Call, Return: op.Return})
	}
	model := porcupine.Model{Partition: byKey, Init: func() interface{} { return row{} }, Step: step}
	verdict := porcupine.CheckOperationsTimeout(model, history, 2*time.Minute)
	fmt.Println(verdict)
	os.Exit(map[porcupine.CheckResult]int{porcupine.Ok: 0, porcupine.Illegal: 1, porcupine.Unknown: 2}[verdict])
}
