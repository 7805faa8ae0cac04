package postgres

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// allowPassage lets the server reach its data through a directory that only root may enter. The
// narrower CAP_DAC_READ_SEARCH would do, but root in a container does not have it to give.
func allowPassage(attr *syscall.SysProcAttr) { attr.AmbientCaps = []uintptr{unix.CAP_DAC_OVERRIDE} }
