package process

import "syscall"

// endWithParent picks SIGQUIT because Postgres takes its backends and shared memory down with it on
// that signal, and a Go program exits at once.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }
