package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"

	"highwater.example/highwater/cmd/highwater/internal/cli"
)

// pin is a definition as first offered, or as last accepted. One that differs waits beside it.
type pin struct {
	Name       string          `json:"name"`
	Definition json.RawMessage `json:"definition"`
}

const changedSuffix = ".changed"

var errChanged = errors.New("its description or schema has changed")

func (s state) pinPath(name string) string { return s.path("pins", fileName(name)+".json") }

// holdToPin returns nil if the definition is the pinned one, which the first of its name becomes.
func (s state) holdToPin(offered pin) error {
	path := s.pinPath(offered.Name)
	var pinned, waiting pin
	err := readJSON(path, &pinned)
	if errors.Is(err, fs.ErrNotExist) {
		if err = writeJSON(path, offered, os.Link); err == nil || errors.Is(err, fs.ErrExist) {
			err = readJSON(path, &pinned)
		}
	}
	if err != nil {
		return err
	} else if pinned.equals(offered) {
		_ = os.Remove(path + changedSuffix) // a change that the server has taken back
		return nil
	}
	if readJSON(path+changedSuffix, &waiting) != nil || !waiting.equals(offered) {
		if err := writeJSON(path+changedSuffix, offered, os.Rename); err != nil {
			return err
		}
	}
	return errChanged
}

func (p pin) equals(other pin) bool {
	var a, b any
	return json.Unmarshal(p.Definition, &a) == nil && json.Unmarshal(other.Definition, &b) == nil && reflect.DeepEqual(a, b)
}

// changes returns the definitions that wait to be accepted, by name.
func (s state) changes() (waiting []pin, err error) {
	for _, path := range s.matching("pins/*" + changedSuffix) {
		var p pin
		if err := readJSON(path, &p); err != nil {
			return nil, err
		}
		waiting = append(waiting, p)
	}
	slices.SortFunc(waiting, func(a, b pin) int { return strings.Compare(a.Name, b.Name) })
	return waiting, nil
}

func (c *command) accept(args []string) error {
	c.offerYes()
	names, err := c.parse(args, 0, -1)
	if err != nil {
		return err
	}
	waiting, err := c.state.changes()
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.ContainsFunc(waiting, func(p pin) bool { return p.Name == name }) {
			return fmt.Errorf("no change to %q waits in %s", name, c.state)
		}
	}
	if len(waiting) == 0 {
		cli.Linef(c.stdout, "No change waits in %s.", c.state)
	}
	var faults []error
	for _, p := range waiting {
		if len(names) == 0 || slices.Contains(names, p.Name) {
			faults = append(faults, c.acceptOne(p))
		}
	}
	return errors.Join(faults...)
}

// acceptOne pins the very definition that it shows, whatever the server offers by then.
func (c *command) acceptOne(changed pin) error {
	path := c.state.pinPath(changed.Name)
	var pinned pin
	if err := readJSON(path, &pinned); err != nil {
		return err
	}
	cli.Linef(c.stdout, "%s has changed.", changed.Name)
	for _, side := range []struct {
		title string
		pin
	}{{"Pinned:", pinned}, {"Now:", changed}} {
		var text bytes.Buffer
		if err := json.Indent(&text, side.Definition, "  ", "  "); err != nil {
			return err
		}
		for line := range strings.SplitSeq(side.title+"\n  "+text.String(), "\n") {
			cli.Linef(c.stdout, "%s", line)
		}
	}
	if err := c.confirm("Accept it?"); err != nil {
		return fmt.Errorf("%s: %w", changed.Name, err)
	}
	if err := writeJSON(path, changed, os.Rename); err != nil {
		return err
	}
	_ = os.Remove(path + changedSuffix) // or a running gateway has
	cli.Linef(c.stdout, "Accepted %s.", changed.Name)
	return nil
}
