// Command with-postgres runs another command beside a throwaway Postgres, whose superuser URL it
// passes in TEST_POSTGRES_URL, and exits with that command's status. The server trades durability
// for speed, which suits tests and nothing else.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nicetry/engines/deploy/stack/postgres"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: with-postgres command [argument...]")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status, err := run(ctx, os.Args[1], os.Args[2:]...)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "with-postgres:", err)
		status = max(status, 1)
	}
	os.Exit(status)
}

func run(ctx context.Context, program string, args ...string) (status int, err error) {
	server, err := postgres.Start(ctx, postgres.Options{
		Settings: []string{"max_connections=500", "fsync=off", "full_page_writes=off", "jit=off"},
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// DATABASE_URL may point at real data, so the command does not get to see it.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DATABASE_URL=") })
	cmd.Env = append(cmd.Env, "TEST_POSTGRES_URL="+server.URL("postgres"))
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}
