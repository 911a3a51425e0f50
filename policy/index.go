package policy

// index finds agents, tools and channels by name, in one call where a Go map
// makes six. Only a policy, a signed certificate or a revocation puts names in,
// never a model, so a simple hash will do.
type index[T any] struct {
	buckets []*indexEntry[T] // a power of two of them
	size    int
}

type indexEntry[T any] struct {
	name  string
	value *T
	next  *indexEntry[T]
}

// hashOf is FNV-1a.
func hashOf(name []byte) int {
	hash := uint32(2166136261)
	for _, c := range name {
		hash = (hash ^ uint32(c)) * 16777619
	}
	return int(hash >> 1)
}

// find returns nil if the name is not there.
func (x *index[T]) find(name []byte) *T {
	if x.size == 0 {
		return nil
	}
	for e := x.buckets[hashOf(name)&(len(x.buckets)-1)]; e != nil; e = e.next {
		if sameName(e.name, name) {
			return e.value
		}
	}
	return nil
}

// add takes a name that is not there yet.
func (x *index[T]) add(name string, value *T) {
	if x.size++; 2*x.size > len(x.buckets) {
		old := x.buckets
		x.buckets = make([]*indexEntry[T], max(16, 2*len(old)))
		for _, e := range old {
			for e != nil {
				rest := e.next
				x.link(e)
				e = rest
			}
		}
	}
	x.link(&indexEntry[T]{name: name, value: value})
}

func (x *index[T]) link(e *indexEntry[T]) {
	head := &x.buckets[hashOf([]byte(e.name))&(len(x.buckets)-1)]
	e.next, *head = *head, e
}

// sameName is ==, which in Wasm would be two more calls.
func sameName[S string | []byte](a string, b S) bool {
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
