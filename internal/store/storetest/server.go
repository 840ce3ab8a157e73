package storetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

var errNoServer = errors.New("PostgreSQL is not installed: install Debian's postgresql package, or set WEIR_TEST_DATABASE_URL")

// A Server is a PostgreSQL server that a test started. It ends with the test's process, however that ends.
type Server struct {
	// URL names the database postgres, as the superuser.
	URL string

	bin  string
	port int
	*daemon
}

// NewServer starts a server for a test that stops, freezes or reconfigures it.
// Settings are lines of postgresql.conf.
func NewServer(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := startServer(settings)
	if errors.Is(err, errNoServer) {
		t.Skip("this test needs a server of its own, and Debian's postgresql package is not installed")
	}
	Must(t, err)
	t.Cleanup(s.remove)
	return s
}

func startServer(settings []string) (*Server, error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
	if len(installed) == 0 {
		return nil, errNoServer
	}
	d, err := newDaemon("data/postmaster.pid")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: filepath.Dir(installed[len(installed)-1]), daemon: d}
	if err := s.initialise(settings); err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialise(settings []string) (err error) {
	if s.port, err = freePort(); err != nil {
		return err
	}
	password := rand.Text()
	s.URL = fmt.Sprintf("postgres://weir:%s@127.0.0.1:%d/postgres?sslmode=disable", password, s.port)
	if err := s.write("password", password); err != nil {
		return err
	}
	err = s.run(filepath.Join(s.bin, "initdb"), "--no-sync", "--locale=C", "--encoding=UTF8", "--username=weir",
		"--auth=md5", "--pwfile=password", "data")
	if err != nil {
		return err
	}
	// No test cuts the power, and what the kernel holds survives the server's crash.
	settings = append([]string{
		"listen_addresses = '127.0.0.1'", "port = " + strconv.Itoa(s.port), "unix_socket_directories = ''",
		"fsync = off", "max_connections = 300", "shared_buffers = 64MB",
	}, settings...)
	if err := s.write("data/postgresql.auto.conf", strings.Join(settings, "\n")+"\n"); err != nil {
		return err
	}
	return s.control("start")
}

func (s *Server) control(args ...string) error {
	return s.run(filepath.Join(s.bin, "pg_ctl"), append(args, "--pgdata=data", "--log=log", "--wait")...)
}

// Stop shuts the server down, cutting off its clients.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	Must(t, s.control("stop", "--mode=fast"))
}

// Crash stops the server at once, so that Start has to recover.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	Must(t, s.control("stop", "--mode=immediate"))
}

// Start brings a stopped server back on the same port.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	Must(t, s.control("start"))
}

// Freeze suspends the server's processes. Their connections stay open.
func (s *Server) Freeze(t testing.TB) {
	t.Helper()
	Must(t, s.signal("STOP"))
}

// Thaw ends a Freeze.
func (s *Server) Thaw(t testing.TB) {
	t.Helper()
	Must(t, s.signal("CONT"))
}

// Log returns what the server has logged.
func (s *Server) Log(t testing.TB) string {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(s.dir, "log"))
	Must(t, err)
	return string(log)
}

// A daemon is a program that keeps its files and its process id in a directory of its own.
type daemon struct {
	dir, pidFile string
	// The janitor ends the daemon and removes the directory once lifeline is closed,
	// which the kernel does even for a test that was killed.
	janitor  *exec.Cmd
	lifeline io.Closer
}

const janitorScript = `trap '' INT TERM HUP QUIT; read -r _
if read -r pid < "$1/$2"; then
	kill -CONT "$pid" $(pgrep -P "$pid"); kill -QUIT "$pid"
	for _ in $(seq 500); do ps -o stat= -p "$pid" | grep -qv Z || break; sleep 0.02; done
fi
rm -rf "$1"`

func newDaemon(pidFile string) (*daemon, error) {
	dir, err := os.MkdirTemp("", "weir-postgres-")
	if err != nil {
		return nil, err
	}
	// In a session of its own, the janitor outlives a kill of the test's process group.
	d := &daemon{dir: dir, pidFile: pidFile, janitor: command("setsid", "sh", "-c", janitorScript, "janitor", dir, pidFile)}
	if d.lifeline, err = d.janitor.StdinPipe(); err != nil {
		return nil, err
	}
	if err := d.janitor.Start(); err != nil {
		return nil, err
	}
	err = d.handOver(dir)
	return d, err
}

func (d *daemon) remove() {
	_ = d.lifeline.Close()
	_ = d.janitor.Wait()
}

// PostgreSQL and PgBouncer refuse to run as root.
func asRoot() bool { return os.Geteuid() == 0 }

func (d *daemon) handOver(path string) error {
	if !asRoot() {
		return nil
	}
	return command("chown", "postgres", path).Run()
}

func (d *daemon) write(name, content string) error {
	path := filepath.Join(d.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	return d.handOver(path)
}

func (d *daemon) run(program string, args ...string) error {
	cmd := command(program, args...)
	if asRoot() {
		cmd = command("setpriv", append([]string{"--reuid=postgres", "--regid=postgres", "--init-groups", program}, args...)...)
	}
	cmd.Dir = d.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(d.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", filepath.Base(program), err, output, log)
	}
	return nil
}

// signal reaches the daemon first, so that a frozen one starts no more children.
func (d *daemon) signal(name string) error {
	content, err := os.ReadFile(filepath.Join(d.dir, d.pidFile))
	if err != nil {
		return err
	}
	pid, _, _ := bytes.Cut(content, []byte("\n"))
	return command("sh", "-c", `kill -$1 $2 && children=$(pgrep -P $2) && { kill -$1 $children; true; }`, "signal", name, string(pid)).Run()
}

func command(program string, args ...string) *exec.Cmd {
	return exec.Command(program, args...) //nolint:gosec,noctx // tests' own programs, which may outlive one test
}

func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
