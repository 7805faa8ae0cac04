package busclient

import "context"

// flight is one call to the bus whose result any number of requests may wait for, or none.
type flight[T any] struct {
	landed chan struct{}
	result T
	err    error
}

// takeOff runs the call beyond the request that needed it first, whose end must not fail the others.
func takeOff[T any](ctx context.Context, call func(context.Context) (T, error)) *flight[T] {
	f := &flight[T]{landed: make(chan struct{})}
	go func() {
		defer close(f.landed)
		f.result, f.err = call(context.WithoutCancel(ctx))
	}()
	return f
}

func (f *flight[T]) wait(ctx context.Context) (T, error) {
	select {
	case <-f.landed:
		return f.result, f.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
