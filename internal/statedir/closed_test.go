package statedir

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"highwater.example/highwater/internal/auditlog"
	"highwater.example/highwater/policy"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *closedStore {
	s := &closedStore{dir: t.TempDir()}
	check(t, s.open(&auditlog.Record{}))
	t.Cleanup(s.close)
	return s
}

func TestTheStoreAgreesWithAMap(t *testing.T) {
	type stored struct {
		user  string
		taint policy.Level
	}
	const ids = 6000
	s, model, random := newStore(t), map[string]stored{}, rand.New(rand.NewPCG(1, 2))
	for seq := range uint64(40) {
		for range 1 + random.IntN(1<<random.IntN(12)) {
			id, v := fmt.Sprint(random.IntN(ids)), stored{strings.Repeat("u", 1<<random.IntN(11)), policy.Level(1 + random.IntN(4))}
			s.note(id, v.user, v.taint)
			model[id] = v
		}
		tables, err := s.save(seq, math.MaxInt64)
		check(t, err)
		s.sweep()
		reopened := &closedStore{dir: s.dir} // whose tables have no filters
		check(t, reopened.open(&auditlog.Record{Closed: tables}))
		if files, _ := os.ReadDir(s.dir); len(files) != len(tables) || len(tables) > 12 {
			t.Fatal(len(files), "files for", len(tables), "tables")
		}
		for range 300 {
			id := fmt.Sprint(random.IntN(ids))
			for _, store := range []*closedStore{s, reopened} {
				if user, taint, err := store.recall(id); err != nil || (stored{user, taint}) != model[id] {
					t.Fatalf("%s is %.8q %v %v, want %.8v", id, user, taint, err, model[id])
				}
			}
		}
		if reopened.close(); seq%8 == 0 { // so that later merges take in tables of both kinds
			check(t, s.open(&auditlog.Record{Closed: tables}))
		}
	}
}

func TestNoDamagedByteGivesAWrongAnswerOrIsMerged(t *testing.T) {
	const ids = 150
	s := newStore(t)
	fill := func(prefix string) {
		for i := range ids {
			s.note(fmt.Sprint(prefix, i), "u", policy.Restricted)
		}
	}
	fill("")
	tables, err := s.save(1, 0)
	check(t, err)
	path := filepath.Join(s.dir, tables[0].File)
	data, err := os.ReadFile(path)
	check(t, err)
	for at := len(data) - 1; at >= 0; at -= 61 {
		data[at] ^= 1
		check(t, os.WriteFile(path, data, 0o600))
		data[at] ^= 1
		noticed := s.open(&auditlog.Record{Closed: tables}) != nil
		for i := 0; i < ids && !noticed; i++ {
			_, taint, err := s.recall(fmt.Sprint(i))
			if noticed = err != nil; !noticed && taint != policy.Restricted {
				t.Fatalf("byte %d washes conversation %d", at, i)
			}
		}
		if !noticed {
			t.Fatalf("byte %d goes unnoticed", at)
		}
	}
	fill("later")
	if _, err := s.save(2, math.MaxInt64); err == nil {
		t.Error("a damaged table was merged")
	}
}
