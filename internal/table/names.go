// Package table holds the module's look-up tables. They decide nothing. They
// exist because Go's maps and allocation are what cost most in Wasm.
package table

// Names finds values by name, in one call where a Go map makes six. Only a
// policy, a signed certificate or a revocation puts names in, never a model, so
// a simple hash will do. The zero value is empty.
type Names[T any] struct {
	buckets []*named[T] // a power of two of them
	size    int
}

type named[T any] struct {
	name  string
	value *T
	next  *named[T]
}

// hashOf is FNV-1a.
func hashOf(name []byte) int {
	hash := uint32(2166136261)
	for _, c := range name {
		hash = (hash ^ uint32(c)) * 16777619
	}
	return int(hash >> 1)
}

// Find returns nil if the name is not there.
func (t *Names[T]) Find(name []byte) *T {
	if t.size == 0 {
		return nil
	}
	for e := t.buckets[hashOf(name)&(len(t.buckets)-1)]; e != nil; e = e.next {
		if Same(e.name, name) {
			return e.value
		}
	}
	return nil
}

// Add takes a name that is not there yet.
func (t *Names[T]) Add(name string, value *T) {
	if t.size++; 2*t.size > len(t.buckets) {
		old := t.buckets
		t.buckets = make([]*named[T], max(8, 2*len(old)))
		for _, e := range old {
			for e != nil {
				rest := e.next
				t.link(e)
				e = rest
			}
		}
	}
	t.link(&named[T]{name: name, value: value})
}

func (t *Names[T]) link(e *named[T]) {
	head := &t.buckets[hashOf([]byte(e.name))&(len(t.buckets)-1)]
	e.next, *head = *head, e
}

// Same is ==, which in Wasm would be two more calls.
func Same[S string | []byte](a string, b S) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if a[i] != b[i] {
			return false
		}
	}
	return true
}

// Each visits every value, in an order that the calls so far determine.
func (t *Names[T]) Each(visit func(*T)) {
	for _, e := range t.buckets {
		for ; e != nil; e = e.next {
			visit(e.value)
		}
	}
}
