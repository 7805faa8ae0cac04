package chaos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func planned(seed uint64, storm time.Duration) (all []fault) {
	c := cluster{buses: []*replica{{}, {}}, hubs: []*replica{{}, {}}}
	for range 12 {
		c.links = append(c.links, &link{})
	}
	for _, target := range c.targets(rand.New(rand.NewPCG(seed, 0)), storm) {
		all = append(all, target.faults...)
	}
	return all
}

func TestTheSeedDecidesThePlan(t *testing.T) {
	t.Parallel()
	first := planned(1, time.Minute)
	assert.Equal(t, first, planned(1, time.Minute))
	assert.NotEqual(t, first, planned(2, time.Minute))
}

func TestEverySeedPlansEnoughFaults(t *testing.T) {
	t.Parallel()
	kindOf := func(f fault) faultKind { return f.kind }
	for seed := range uint64(50) {
		assert.Len(t, groupBy(planned(seed, 30*time.Second), kindOf), len(faultKinds), "half a minute has every kind")
		long := groupBy(planned(seed, 10*time.Minute), kindOf)
		assert.GreaterOrEqual(t, len(long[kill]), 100)
		assert.GreaterOrEqual(t, len(long[crash]), 5)
	}
}
