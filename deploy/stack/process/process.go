// Package process runs servers as child processes: it starts one, waits until it answers, and stops
// or kills it. A child has its own process group, so Ctrl-C reaches only the parent, which stops its
// children in the order it chooses. On Linux a child also ends when its parent dies.
package process

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
	logTailBytes = 2000
)

// Process is a child that has been started.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	exitErr error
}

// Start runs cmd with its output appended to the file logPath, and returns once ready succeeds.
// If the child exits first, the error quotes the end of its log.
func Start(ctx context.Context, cmd *exec.Cmd, logPath string, ready func(context.Context) error) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	endWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	if err := p.await(ctx, ready); err != nil {
		_ = p.Stop(syscall.SIGTERM) // The failure to start is the one to report.
		return nil, p.explain(err)
	}
	return p, nil
}

func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("ended before it was ready (%s)", p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("not ready: %w", errors.Join(ctx.Err(), err))
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// PID is the child's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the child has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop sends the signal and waits for the child to end, killing it if that takes over 30 seconds.
// The error is nil only for exit status 0. On a child that has ended it just reports the outcome.
func (p *Process) Stop(signal syscall.Signal) error {
	_ = p.cmd.Process.Signal(signal) // Fails only if the child is gone already.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
	if p.exitErr != nil {
		return p.explain(p.exitErr)
	}
	return nil
}

// Kill ends the child with SIGKILL and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Fails only if the child is gone already.
	<-p.exited
}

func (p *Process) explain(cause error) error {
	tail := make([]byte, logTailBytes)
	n := 0
	if log, err := os.Open(p.logPath); err == nil {
		defer log.Close()
		if info, err := log.Stat(); err == nil {
			n, _ = log.ReadAt(tail, max(0, info.Size()-logTailBytes))
		}
	}
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), cause, tail[:n])
}

// FreePort returns a loopback port that nothing listens on. It lies below the range that systems
// lend to outgoing connections, so a server that restarts finds it still free.
func FreePort() (int, error) {
	var err error
	for range 100 {
		port := 15000 + rand.IntN(15000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", Loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// Loopback is the address of a port on 127.0.0.1.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
