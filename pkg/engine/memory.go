package engine

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tendMemory trades memory for speed while the process is busy, and gives it back when it is not. It is for a binary
// to run, since it acts on the whole process.
func tendMemory(ctx context.Context) {
	// An engine's live heap is a few megabytes, which under load would be collected a hundred times a second. These
	// bytes are never touched, so they cost no memory, but they count as live and make collections several times rarer.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)

	const quietTime, quietBytes, worthFreeing = 5 * time.Second, 1 << 20, 8 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	ticker := time.NewTicker(quietTime)
	defer ticker.Stop()
	for atLastTick, atLastFree := uint64(0), uint64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(allocated)
		total := allocated[0].Value.Uint64()
		if total-atLastTick < quietBytes && total-atLastFree > worthFreeing {
			debug.FreeOSMemory()
			atLastFree = total
		}
		atLastTick = total
	}
}
