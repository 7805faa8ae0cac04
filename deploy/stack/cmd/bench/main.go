// Command bench measures the engines' binaries beside their yardsticks. Run it with -h for the scenarios.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/nicetry/engines/deploy/stack/bench"
	"github.com/nicetry/engines/deploy/stack/bench/yardstick"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	opts := bench.Options{Yardstick: []string{self, "-serve"}, Out: os.Stdout}
	list := func(into *[]string) func(string) error {
		return func(text string) error {
			*into = append(*into, strings.Split(text, ",")...)
			return nil
		}
	}
	flag.Func("run", "the `scenarios` to run, separated by commas, or all", list(&opts.Scenarios))
	flag.Func("only", "measure only these `servers`: bus, river, relay; hub, express, express1", list(&opts.Only))
	flag.Func("env", "a `NAME=value` for the servers; may be repeated", func(pair string) error {
		opts.Env = append(opts.Env, pair)
		return nil
	})
	flag.StringVar(&opts.Bin, "bin", "bin", "the `directory` of the engines' binaries")
	flag.StringVar(&opts.Baseline, "baseline", "deploy/stack/bench/baseline", "the `directory` of the Express baseline")
	flag.IntVar(&opts.Rounds, "rounds", 3, "runs of each server, interleaved")
	flag.IntVar(&opts.Size, "size", 0, "events or rows, instead of the scenario's own number")
	flag.DurationVar(&opts.Duration, "duration", 4*time.Second, "how long a timed load lasts")
	hold := flag.Bool("hold", false, "after each run, print how to reach its server and database, and wait for Enter")
	serve := flag.String("serve", "", "be this `yardstick`; the benchmark starts itself this way")
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "usage: bench [flags]")
		flag.PrintDefaults()
		fmt.Fprint(flag.CommandLine.Output(), "\n", bench.Usage())
	}
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: name scenarios with -run", flag.Arg(0))
	}
	if *serve != "" {
		return yardstick.Serve(ctx, *serve)
	}
	if *hold {
		opts.Hold = os.Stdin
	}
	return bench.Run(ctx, opts)
}
