package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	embedded "github.com/fergusstrange/embedded-postgres"
)

const (
	oldestMajor     = 15
	downloadVersion = embedded.V17
)

var majorInBanner = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// source says where the server's programs may come from.
type source struct {
	installed []string // Directories to look in, best first.
	cache     string   // Where a download is kept.
	download  embedded.Config
}

func defaultSource() source {
	installed := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
		"/usr/pgsql-*/bin",                  // RHEL, Fedora
		"/usr/libexec/postgresql*",          // Alpine
		"/opt/homebrew/opt/postgresql*/bin", // Homebrew on Apple silicon
		"/usr/local/opt/postgresql*/bin",    // Homebrew on Intel
		"/Applications/Postgres.app/Contents/Versions/*/bin",
	} {
		matches, _ := filepath.Glob(pattern) // Fails only on a malformed pattern.
		slices.Reverse(matches)
		installed = append(installed, matches...)
	}
	// Root's own cache is out of reach for the account that the server runs as.
	cache := "/var/cache"
	if own, err := os.UserCacheDir(); err == nil && os.Geteuid() != 0 {
		cache = own
	}
	return source{installed: installed, cache: filepath.Join(cache, "nicetry"), download: embedded.DefaultConfig()}
}

// binaries returns a directory with initdb and postgres. An existing cluster needs the major
// version that wrote it; a new one passes "" and takes any that is recent enough.
func (from source) binaries(ctx context.Context, major string) (string, error) {
	downloaded := filepath.Join(from.cache, "postgres-"+string(downloadVersion))
	for _, dir := range slices.Concat(from.installed, []string{filepath.Join(downloaded, "bin")}) {
		if found, ok := usable(ctx, dir, major); ok {
			return found, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if offered, _, _ := strings.Cut(string(downloadVersion), "."); major != "" && major != offered {
		return "", fmt.Errorf("the data was written by Postgres %s: install that version, or delete the data", major)
	}
	fmt.Fprintf(os.Stderr, "No Postgres %d or later is installed. Downloading %s to %s.\n", oldestMajor, downloadVersion, downloaded)
	if err := from.fetch(downloaded); err != nil {
		return "", fmt.Errorf("install Postgres %d or later, since the download failed: %w", oldestMajor, err)
	}
	return filepath.Join(downloaded, "bin"), nil
}

// usable follows a link to postgres, because its sibling initdb is often not linked with it.
func usable(ctx context.Context, dir, wantMajor string) (string, bool) {
	server, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
	if err != nil || !filepath.IsAbs(server) {
		return "", false
	}
	dir = filepath.Dir(server)
	banner, _ := exec.CommandContext(ctx, filepath.Join(dir, "initdb"), "--version").Output()
	match := majorInBanner.FindSubmatch(banner)
	if match == nil {
		return "", false
	}
	major, _ := strconv.Atoi(string(match[1]))
	return dir, major >= oldestMajor && (wantMajor == "" || wantMajor == string(match[1]))
}

// fetch downloads and unpacks Postgres into dest, whole or not at all.
func (from source) fetch(dest string) error {
	if err := os.MkdirAll(from.cache, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(from.cache, "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	// The library downloads only as the first step of running a server of its own, which it cannot
	// do as root. An encoding that does not exist stops it at the next step, initdb.
	unpacked := filepath.Join(scratch, "postgres")
	stopped := embedded.NewDatabase(from.download.
		Version(downloadVersion).Port(0).Encoding("none").Logger(io.Discard).
		CachePath(scratch).BinariesPath(unpacked).RuntimePath(filepath.Join(scratch, "run")),
	).Start()
	if stopped == nil || !strings.HasPrefix(stopped.Error(), "unable to init database") {
		return stopped
	}
	// A rename onto a directory fails, and means that another process got there first.
	if err := os.Rename(unpacked, dest); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
