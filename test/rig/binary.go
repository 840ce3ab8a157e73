// Package rig runs the real weir binary for tests, with handlers and senders around it.
package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	buildDir string
	build    = sync.OnceValues(func() (string, error) {
		if path := os.Getenv("WEIR_TEST_BINARY"); path != "" {
			return path, nil
		}
		// The test may be in another module, which does not list all that the product needs.
		root, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weirhq/weir").Output()
		if err != nil {
			return "", fmt.Errorf("find the checkout: %w", err)
		}
		path := filepath.Join(buildDir, "weir")
		output, err := exec.CommandContext(context.Background(), "go", "build", "-C", strings.TrimSpace(string(root)), "-o", path, "./cmd/weir").CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("build weir: %w\n%s", err, output)
		}
		return path, nil
	})
)

// Main is the TestMain of a package that uses the rig.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "weir-build-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(buildDir) }()
	m.Run()
}

// Binary returns the path of weir: WEIR_TEST_BINARY, or one built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Command returns weir with these arguments, at home in dir, and with no WEIR_* variables but those in env.
func Command(ctx context.Context, t testing.TB, dir string, env []string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(ctx, Binary(t), args...)
	command.Dir = dir
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "WEIR_") {
			command.Env = append(command.Env, variable)
		}
	}
	command.Env = append(append(command.Env, "HOME="+dir, "XDG_CONFIG_HOME="+filepath.Join(dir, ".config")), env...)
	return command
}

// An Output is what a command left behind.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command that ends by itself.
func Run(t testing.TB, dir string, env []string, args ...string) Output {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	command := Command(ctx, t, dir, env, args...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("weir %v: %v\n%s", args, err, &stderr)
	}
	return Output{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Shared returns a path under the folder of published samples and tools, and skips the test if that is absent.
func Shared(t testing.TB, path string) string {
	t.Helper()
	for _, root := range []string{os.Getenv("WEIR_TEST_SHARED"), filepath.Join("..", "..", "..", "shared")} {
		if _, err := os.Stat(filepath.Join(root, path)); root != "" && err == nil {
			return filepath.Join(root, path)
		}
	}
	t.Skipf("../shared/%s is absent", path)
	return ""
}
