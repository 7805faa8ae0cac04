//go:build !linux

package postgres

import "syscall"

// allowPassage does nothing: only Linux has capabilities. Postgres then names the directory that it cannot enter.
func allowPassage(*syscall.SysProcAttr) {}
