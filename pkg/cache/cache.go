// Package cache remembers what Postgres answered for less than a second. That is what lets a revocation apply
// on every replica within a second, with no message between them and no query while idle.
package cache

import (
	"maps"
	"sync"
	"time"
)

// Lifetime is how long a value is trusted, counted from before it was read.
const Lifetime = 900 * time.Millisecond

// Cache holds values by key. Failures are not remembered, so unknown keys cannot fill it.
type Cache[K comparable, V any] struct {
	now func() time.Time

	mu      sync.RWMutex
	entries map[K]entry[V]
	clears  int
	sweepAt int
}

type entry[V any] struct {
	value  V
	readAt time.Time
}

// New returns an empty cache on the given clock.
func New[K comparable, V any](now func() time.Time) *Cache[K, V] {
	return &Cache[K, V]{now: now, entries: map[K]entry[V]{}}
}

// Get returns the key's value, loading it if it is missing or old. Callers never wait for one another's loads:
// one of them may hold the connection that the other needs.
func (c *Cache[K, V]) Get(key K, load func() (V, error)) (V, error) {
	now := c.now()
	c.mu.RLock()
	held, ok := c.entries[key]
	clears := c.clears
	c.mu.RUnlock()
	if ok && held.freshAt(now) {
		return held.value, nil
	}

	value, err := load()
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if clears == c.clears { // Otherwise the load may have read what the clearing write replaced.
		c.entries[key] = entry[V]{value: value, readAt: now}
	}
	if len(c.entries) > c.sweepAt {
		maps.DeleteFunc(c.entries, func(_ K, e entry[V]) bool { return !e.freshAt(now) })
		c.sweepAt = 2*len(c.entries) + 64
	}
	return value, nil
}

// Clear forgets everything. Call it after the commit of a write that changes what the cache holds.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
	c.clears++
}

// Forget is Clear for one key.
func (c *Cache[K, V]) Forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
	c.clears++
}

// freshAt also distrusts an entry from the future, in case the clock was set back.
func (e entry[V]) freshAt(now time.Time) bool { return now.Sub(e.readAt).Abs() < Lifetime }
