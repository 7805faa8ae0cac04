package chaos

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/nicetry/engines/deploy/stack/launch"
	"github.com/nicetry/engines/deploy/stack/postgres"
	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/enginetest/proxy"
)

// retrySchedule has the usual six attempts. It outlasts a cut link, so that a dead letter is rare and
// cannot excuse a loss.
const retrySchedule = "100ms,300ms,1s,2s,2s"

// linkDelay, in each direction, stretches a transaction over many milliseconds, so that under a light
// load a fault still lands in the middle of one.
const linkDelay = 3 * time.Millisecond

// cluster is two buses and two hubs on one Postgres. Every connection between two parties passes a link.
type cluster struct {
	bin, dir    string
	adminKey    string
	env         []string
	postgres    *postgres.Server
	buses, hubs []*replica
	links       []*link
}

// replica is one process of an engine. Its URL reaches it directly, for setting up and for inspecting.
type replica struct {
	*launch.Engine

	name            string
	front, database *link
}

// link is the way from one party to another.
type link struct {
	*proxy.Proxy

	name string
}

// start runs the replicas one after another, so the migrations have ended before any fault begins.
func (c *cluster) start(ctx context.Context, hubEnv []string) (err error) {
	c.adminKey = rand.Text()
	c.env = []string{"ADMIN_API_KEY=" + c.adminKey, "ENCRYPTION_KEY=" + launch.NewEncryptionKey(), "RETRY_SCHEDULE=" + retrySchedule}
	c.postgres, err = postgres.Start(ctx, postgres.Options{
		Dir: filepath.Join(c.dir, "postgres"), Settings: []string{"fsync=on", "synchronous_commit=on", "max_connections=200"},
	})
	if err != nil {
		return err
	}
	// Each hub has a bus of its own, so a queue that changes hubs also changes buses.
	for _, number := range []string{"1", "2"} {
		bus, err := c.startReplica(ctx, &c.buses, "bus-engine", "bus"+number)
		if err != nil {
			return err
		}
		toBus, err := c.link("hub"+number+">"+bus.name, bus.URL)
		if err != nil {
			return err
		}
		if _, err := c.startReplica(ctx, &c.hubs, "hub-engine", "hub"+number, append(slices.Clip(hubEnv), "BUS_URL="+toBus.URL)...); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) startReplica(ctx context.Context, group *[]*replica, program, name string, env ...string) (_ *replica, err error) {
	r := &replica{name: name}
	if r.database, err = c.link(name+">postgres", c.postgres.URL("postgres")); err != nil {
		return nil, err
	}
	r.Engine, err = launch.Start(ctx, launch.Spec{
		Command: []string{filepath.Join(c.bin, program)}, DatabaseURL: r.database.URL, LogPath: c.logOf(r), Env: slices.Concat(c.env, env),
	})
	if err != nil {
		return nil, err
	}
	*group = append(*group, r)
	r.Admin = rest.Admin(r.URL, c.adminKey)
	r.front, err = c.link("clients>"+name, r.URL)
	return r, err
}

func (c *cluster) link(name, serverURL string) (*link, error) {
	started, err := proxy.Start(serverURL, linkDelay)
	if err != nil {
		return nil, err
	}
	l := &link{Proxy: started, name: name}
	c.links = append(c.links, l)
	return l, nil
}

func (c *cluster) replicas() []*replica { return slices.Concat(c.buses, c.hubs) }

func (c *cluster) logOf(r *replica) string { return filepath.Join(c.dir, r.name+".log") }

func (c *cluster) close() error {
	for _, r := range c.replicas() {
		r.Kill()
	}
	for _, l := range c.links {
		l.Close()
	}
	if c.postgres == nil {
		return nil
	}
	return c.postgres.Close()
}

// running is an error if the replica has ended without being killed.
func (r *replica) running() error {
	select {
	case <-r.Exited():
		return fmt.Errorf("%s ended by itself", r.name)
	default:
		return nil
	}
}

// revive starts a killed replica, again and again as a supervisor would: it does not start without its database.
func (r *replica) revive(ctx context.Context) error {
	var last error
	err := await(ctx, r.name+" to start", func(ctx context.Context) (bool, error) {
		if last = r.Restart(ctx); last != nil {
			pause(ctx, restartPause)
		}
		return last == nil, nil
	})
	return errors.Join(err, last)
}
