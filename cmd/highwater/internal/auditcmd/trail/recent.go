package trail

// Recent is a map that keeps at least the Limit entries used last, and at most twice as many.
type Recent[K comparable, V any] struct {
	Limit      int
	young, old map[K]V
}

// Get returns the value of key, or the zero value.
func (r *Recent[K, V]) Get(key K) V {
	value, ok := r.young[key]
	if !ok {
		if value, ok = r.old[key]; ok {
			r.Put(key, value)
		}
	}
	return value
}

// Put sets the value of key.
func (r *Recent[K, V]) Put(key K, value V) {
	if r.young == nil || len(r.young) >= r.Limit {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
}

// Delete forgets key.
func (r *Recent[K, V]) Delete(key K) {
	delete(r.young, key)
	delete(r.old, key)
}
