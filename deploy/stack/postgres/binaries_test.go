package postgres

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
)

// distribution packs links to this machine's Postgres the way the real download is packed.
func distribution(t *testing.T) []byte {
	t.Helper()
	installed, err := defaultSource().binaries(t.Context(), "")
	require.NoError(t, err)
	var jar bytes.Buffer
	zipped := zip.NewWriter(&jar)
	entry, err := zipped.Create("postgres.txz")
	require.NoError(t, err)
	compressed, err := xz.NewWriter(entry)
	require.NoError(t, err)
	archive := tar.NewWriter(compressed)
	for _, name := range []string{"initdb", "pg_ctl", "postgres"} {
		link := tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + name, Linkname: filepath.Join(installed, name)}
		require.NoError(t, archive.WriteHeader(&link))
	}
	require.NoError(t, archive.Close())
	require.NoError(t, compressed.Close())
	require.NoError(t, zipped.Close())
	return jar.Bytes()
}

// mirrored is a machine with no Postgres, whose downloads go to handler.
func mirrored(t *testing.T, handler http.HandlerFunc) source {
	t.Helper()
	mirror := httptest.NewServer(handler)
	t.Cleanup(mirror.Close)
	cache, err := os.MkdirTemp("", "nicetry-cache-") //nolint:usetesting // The server's account cannot enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(cache)) })
	require.NoError(t, os.Chmod(cache, 0o755))
	return source{cache: cache, download: embedded.DefaultConfig().BinaryRepositoryURL(mirror.URL)}
}

func TestDownloadsOnceWhenNothingIsInstalled(t *testing.T) {
	t.Parallel()
	jar := distribution(t)
	var downloads atomic.Int32
	from := mirrored(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".jar") {
			http.NotFound(w, r)
			return
		}
		downloads.Add(1)
		_, _ = w.Write(jar)
	})

	s, err := start(t.Context(), Options{}, from)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	assert.Equal(t, "up", query(t, s, "SELECT 'up'"))

	_, err = from.binaries(t.Context(), "")
	require.NoError(t, err)
	assert.EqualValues(t, 1, downloads.Load())
}

func TestFailedDownloadSaysWhatToDoAndKeepsNothing(t *testing.T) {
	t.Parallel()
	from := mirrored(t, http.NotFound)
	_, err := from.binaries(t.Context(), "")
	require.ErrorContains(t, err, "install Postgres 15 or later")
	left, err := os.ReadDir(from.cache)
	require.NoError(t, err)
	assert.Empty(t, left)
}

//nolint:paralleltest // A fork elsewhere in the process would hold the new scripts open, and they could not run.
func TestPicksAnInstalledVersionThatFits(t *testing.T) {
	install := func(version string) string {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
		script := fmt.Appendf(nil, "#!/bin/sh\necho 'initdb (PostgreSQL) %s'\n", version)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "initdb"), script, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "postgres"), nil, 0o755))
		return dir
	}
	tooOld, newest, older := install("14.2"), install("18beta1"), install("16.9 (Homebrew)")
	from := mirrored(t, http.NotFound)
	from.installed = []string{t.TempDir(), tooOld, newest, older}

	for major, want := range map[string]string{"": newest, "16": older} {
		got, err := from.binaries(t.Context(), major)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := from.binaries(t.Context(), "15")
	assert.ErrorContains(t, err, "written by Postgres 15")
}
