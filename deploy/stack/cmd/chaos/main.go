// Command chaos runs the engines' binaries through a storm of faults, and fails if anything that they
// acknowledged is lost, out of order or done twice.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nicetry/engines/deploy/stack/chaos"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	var opts chaos.Options
	flag.StringVar(&opts.Bin, "bin", "bin", "the `directory` of the engines' binaries")
	flag.DurationVar(&opts.Duration, "duration", 10*time.Minute, "how long the storm lasts; the whole run takes about 30s more")
	flag.Uint64Var(&opts.Seed, "seed", 0, "decides the faults and the writes; 0 picks one")
	flag.IntVar(&opts.Rate, "rate", 60, "the most `requests` a second, retries aside")
	keep := flag.Bool("keep", false, "keep the logs, the histories and the database of a run that passes too")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: -h lists the flags", flag.Arg(0))
	}
	if opts.Duration < time.Second || opts.Rate < 1 {
		return errors.New("-duration must be at least 1s, and -rate at least 1")
	}
	if opts.Seed == 0 {
		opts.Seed = 1 + rand.Uint64N(1e9)
	}
	if opts.Dir, err = os.MkdirTemp("", "nicetry-chaos-"); err != nil {
		return err
	}

	fmt.Printf("Seed %d: a storm of %s at up to %d requests a second, with logs in %s\n", opts.Seed, opts.Duration, opts.Rate, opts.Dir)
	report, err := chaos.Run(ctx, opts)
	if report != nil {
		report.Print(os.Stdout)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe logs of seed %d are kept in %s", err, opts.Seed, opts.Dir)
	}
	if *keep {
		return nil
	}
	return os.RemoveAll(opts.Dir)
}
