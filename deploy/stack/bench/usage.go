package bench

import (
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

// clockTick is the unit of the times in /proc on every Linux.
const clockTick = 10 * time.Millisecond

// usage is what some work cost.
type usage struct {
	wall                     time.Duration
	server, postgres, driver time.Duration // CPU time.
	peakMB                   float64       // The server's largest resident size.
}

// measure runs work and reports what it cost.
func (s *session) measure(running *server, work func() error) (usage, error) {
	// Writing 5 there resets the peak, so that it belongs to this work alone.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", running.PID()), []byte("5"), 0); err != nil {
		return usage{}, err
	}
	before, err := s.snapshot(running)
	if err != nil {
		return usage{}, err
	}
	started := time.Now()
	if err := work(); err != nil {
		return usage{}, err
	}
	wall := time.Since(started)
	after, err := s.snapshot(running)
	return usage{
		wall:     wall,
		server:   after.server - before.server,
		postgres: after.postgres - before.postgres,
		driver:   after.driver - before.driver,
		peakMB:   after.peakMB,
	}, err
}

// snapshot reads the totals so far. A server counts with its children, living and ended.
func (s *session) snapshot(running *server) (usage, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return usage{}, err
	}
	var total usage
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			continue // It has just ended.
		}
		own := time.Duration(stat.UTime+stat.STime) * clockTick
		ended := time.Duration(stat.CUTime+stat.CSTime) * clockTick
		switch {
		case stat.PID == os.Getpid():
			total.driver = own
		case stat.PID == s.postgres.PID() || stat.PPID == s.postgres.PID():
			total.postgres += own + ended
		case stat.PID == running.PID() || stat.PPID == running.PID():
			total.server += own + ended
			status, err := process.NewStatus()
			if err != nil {
				return usage{}, err
			}
			total.peakMB += float64(status.VmHWM) / 1e6
		}
	}
	return total, nil
}

// per describes the cost of each of n things.
func (u usage) per(n int) string {
	each := func(total time.Duration) float64 { return float64(total.Microseconds()) / float64(n) }
	return fmt.Sprintf("CPU µs each: server %.1f, Postgres %.1f, driver %.1f; %.2f cores busy; peak %.0f MB",
		each(u.server), each(u.postgres), each(u.driver),
		float64(u.server+u.postgres+u.driver)/float64(u.wall), u.peakMB)
}
