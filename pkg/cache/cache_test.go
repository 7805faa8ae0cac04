package cache_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/cache"
)

func TestAValueIsNeverOlderThanTheLifetimeOrTheLastClear(t *testing.T) {
	t.Parallel()
	now, loads := time.Unix(0, 0), 0
	c := cache.New[string, int](func() time.Time { return now })
	get := func(duringLoad func()) int {
		value, err := c.Get("key", func() (int, error) { duringLoad(); loads++; return loads, nil })
		assert.NoError(t, err)
		return value
	}
	nothing := func() {}

	_, err := c.Get("key", func() (int, error) { return 0, errors.ErrUnsupported })
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.Equal(t, []int{1, 1}, []int{get(nothing), get(nothing)})

	now = now.Add(cache.Lifetime)
	assert.Equal(t, []int{2, 3}, []int{get(c.Clear), get(nothing)}, "a load that a clear overtook is not kept")

	c.Clear()
	slow := func() { now = now.Add(cache.Lifetime) }
	assert.Equal(t, []int{4, 5}, []int{get(slow), get(nothing)}, "the lifetime counts from before the load")
}
