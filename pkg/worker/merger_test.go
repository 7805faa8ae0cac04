package worker_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/worker"
)

func TestMergerGroupsWhatArrivesWhileItIsBusy(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const elsewhere, poison = 100, 4
		var sizes []int
		release := make(chan struct{})
		merger := worker.Merger[string, int, int]{Lanes: 1, Most: 3, Run: func(_ context.Context, group []*worker.Call[int, int]) {
			if group[0].In != elsewhere {
				<-release
				sizes = append(sizes, len(group))
			}
			for _, call := range group {
				if call.Out = 2 * call.In; call.In == poison {
					panic("poison")
				}
			}
		}}

		var calls sync.WaitGroup
		for i := range 6 {
			calls.Go(func() {
				defer func() { assert.Equal(t, i == poison, recover() != nil) }()
				out, err := merger.Do(t.Context(), "busy", i)
				if assert.Equal(t, i > poison, err != nil, "a panic fails its whole group") && err == nil {
					assert.Equal(t, 2*i, out)
				}
			})
			synctest.Wait()
		}
		out, _ := merger.Do(t.Context(), "idle", elsewhere)
		assert.Equal(t, 2*elsewhere, out, "another key does not wait")

		close(release)
		calls.Wait()
		_, err := merger.Do(t.Context(), "busy", 0)
		assert.NoError(t, err, "the lane is free again")
		assert.Equal(t, []int{1, 3, 2, 1}, sizes)
	})
}

func TestMergerDropsACallThatGaveUpWhileItWaited(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var made []string
		release := make(chan struct{})
		merger := worker.Merger[int, string, int]{Lanes: 1, Most: 3, Run: func(_ context.Context, group []*worker.Call[string, int]) {
			<-release
			for _, call := range group {
				made = append(made, call.In)
			}
		}}
		impatient, giveUp := context.WithCancel(t.Context())
		var calls sync.WaitGroup
		for _, call := range []struct {
			ctx  context.Context
			name string
			err  error
		}{{impatient, "running", nil}, {impatient, "withdrawn", context.Canceled}, {t.Context(), "patient", nil}} {
			calls.Go(func() {
				_, err := merger.Do(call.ctx, 0, call.name)
				assert.Equal(t, call.err, err, call.name)
			})
			synctest.Wait()
		}
		giveUp()
		synctest.Wait()
		close(release)
		calls.Wait()
		assert.Equal(t, []string{"running", "patient"}, made)
	})
}
