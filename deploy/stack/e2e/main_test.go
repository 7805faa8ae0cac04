package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/deploy/stack/launch"
)

// binaries is the directory of the engines, built from this checkout.
var binaries string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	if binaries, err = os.MkdirTemp("", "nicetry-e2e-"); err != nil {
		return err
	}
	defer os.RemoveAll(binaries)
	build := exec.Command("go", "build", "-o", binaries, "github.com/nicetry/engines/services/bus-engine/cmd/bus-engine",
		"github.com/nicetry/engines/services/hub-engine/cmd/hub-engine")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // As make builds them, which shares its cache.
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the engines: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

// start runs an engine's binary until the test ends.
func start(t *testing.T, name, databaseURL string, env ...string) *launch.Engine {
	t.Helper()
	engine, err := launch.Start(t.Context(), launch.Spec{
		Command:     []string{filepath.Join(binaries, name)},
		DatabaseURL: databaseURL,
		LogPath:     filepath.Join(t.TempDir(), name+".log"),
		Env:         env,
	})
	require.NoError(t, err)
	t.Cleanup(func() { engine.Kill() })
	return engine
}
