// Command nicetry-dev runs the whole platform on one machine, for development: a private Postgres,
// the engines, a demo tenant, and a consumer that prints each delivery once it has checked its
// signature. It listens on loopback only, reads no setting from the environment, keeps its data and
// secrets in one folder, and stops everything on Ctrl-C.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/nicetry/engines/pkg/engine"
)

type options struct {
	dir                            string
	busPort, hubPort, consumerPort int
}

func main() {
	var opts options
	flag.StringVar(&opts.dir, "dir", ".dev", "the `folder` of the data, secrets and logs; delete it to start afresh")
	flag.IntVar(&opts.busPort, "bus-port", 8080, "the `port` of the bus")
	flag.IntVar(&opts.hubPort, "hub-port", 8081, "the `port` of the hub")
	flag.IntVar(&opts.consumerPort, "consumer-port", 8089, "the `port` of the demo consumer")
	version := flag.Bool("version", false, "print the version")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if *version {
		fmt.Println("nicetry-dev", engine.Version)
		return
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := run(ctx, opts, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "nicetry-dev:", err)
		os.Exit(1)
	}
}
