package agent_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/processpb"
)

const (
	roleVariable      = "AGENT_TEST_ROLE"
	podAddr, nodeAddr = "192.0.2.2", "192.0.2.1"
)

// TestMain runs the tests in a network namespace of their own, whose loopback device also has the
// addresses of a Pod and its node. The same program serves as a container's first process.
func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(roleVariable) {
	case "tests":
		os.Exit(m.Run())
	case "init":
		err = agent.Init(agentclient.Port, maxProcesses)
	default:
		setUp := fmt.Sprintf(`ip link set lo up && ip addr add %s dev lo && ip addr add %s dev lo && exec "$@"`, podAddr, nodeAddr)
		var unshare string
		if unshare, err = exec.LookPath("unshare"); err == nil {
			err = syscall.Exec(unshare, append([]string{unshare, "--net", "sh", "-c", setUp, "sh"}, os.Args...), append(os.Environ(), roleVariable+"=tests"))
		}
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// startInit starts the agent as the first process of a PID namespace, and returns it with its pid
// outside and the path of its log.
func startInit(t *testing.T, user *syscall.Credential) (s *sandbox, pid int, logPath string) {
	t.Helper()
	log, err := os.Create(t.TempDir() + "/log")
	check(t, err)
	defer log.Close()
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Dir, cmd.Stdout = []string{roleVariable + "=init"}, "/", log
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Credential: user}
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	said, err := io.ReadAll(stderr)
	if string(said) != "ready\n" {
		t.Fatalf("the agent said %q, %v", said, err)
	}
	return &sandbox{t: t, Client: clientBetween(t, nodeAddr, podAddr)}, cmd.Process.Pid, log.Name()
}

func clientBetween(t *testing.T, from, to string) *agentclient.Client {
	client := agentclient.New(func(ctx context.Context) (net.Conn, error) {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
		return dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(netip.MustParseAddr(to), agentclient.Port).String())
	})
	t.Cleanup(client.Close)
	return client
}

func TestInitSurvivesSignals(t *testing.T) {
	s, _, log := startInit(t, nil)
	s.sh(`[ $PPID = 1 ] && for n in $(seq 64); do kill -$n 1; done`)
	// Signal 32 belongs to the C library. Make starts its commands with it ignored, and Go cannot undo that.
	signals := strings.Replace(s.sh("exec grep -E '^Sig(Ign|Blk)' /proc/self/status"), "SigIgn:\t0000000080000000", "SigIgn:\t0000000000000000", 1)
	equal(t, "a child's signals", signals, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n")
	equal(t, "log", readFile(t, log), "")
}

func TestInitReapsOrphans(t *testing.T) {
	s, _, _ := startInit(t, nil)
	orphan := strings.TrimSpace(s.sh("sleep 1000 >/dev/null 2>&1 & echo $!"))
	s.sh("kill " + orphan)
	s.await("! kill -0 " + orphan) // A zombie would still be there.
}

func TestRestartKillsWhatIsLeft(t *testing.T) {
	s, _, _ := startInit(t, nil)
	s.run(1, "true")
	s.wait()
	stray := strings.TrimSpace(s.sh("setsid sleep 1000 >/dev/null 2>&1 & echo $!"))
	s.run(2, "sh", "-c", "! kill -0 "+stray)
	equal(t, "exit code", s.wait().GetExitCode(), 0)
}

func TestInitDropsItsOwnPod(t *testing.T) {
	startInit(t, nil)
	for _, addr := range []string{podAddr, "127.0.0.1", "::1"} {
		if _, err := clientBetween(t, addr, addr).Process.List(t.Context(), as("", &processpb.ListRequest{})); err == nil {
			t.Errorf("a call from %s was answered", addr)
		}
	}
}

func TestInitKeepsRoomForItsThreads(t *testing.T) {
	s, pid, _ := startInit(t, nil)
	check(t, unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: 50, Max: 50}, nil))
	_, err := s.Exec(t.Context(), agentclient.Command{Args: []string{"true"}})
	wantError(t, err, connect.CodeResourceExhausted, "limit of processes")
}

func TestInitGrantsNoMoreThanItHas(t *testing.T) {
	s, _, _ := startInit(t, &syscall.Credential{Uid: guestUID, Gid: guestGID})
	equal(t, "a user with no account", s.sh("echo $(id -u) $HOME"), "4321 /\n")
	_, err := follow(s.Process.Start(t.Context(), as("root", script("true"))))
	wantError(t, err, connect.CodePermissionDenied, `cannot act as user "root"`)
}
