package agent

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/wire"
)

// Init runs the agent as a container's first process, whose standard output is the container's
// log. Once it listens it writes "ready" to standard error and points that at the log as well.
// It returns only if it fails.
func Init(port, maxProcesses int) error {
	surviveSignals()

	config := net.ListenConfig{
		// Probes free a process whose follower has vanished. They are rare, to let a sandbox idle.
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Minute, Interval: 10 * time.Second, Count: 6},
	}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", ":"+strconv.Itoa(port))
	if err != nil {
		return err
	}
	agent := New(Config{Log: os.Stdout, MaxProcesses: maxProcesses, EtcDir: "/etc", AppDir: "/app", VolumeDir: wire.VolumeDir})
	if _, err := os.Stderr.WriteString("ready\n"); err != nil {
		return fmt.Errorf("reporting readiness: %w", err)
	}
	if err := unix.Dup3(unix.Stdout, unix.Stderr, 0); err != nil {
		return fmt.Errorf("pointing standard error at the log: %w", err)
	}
	return agent.Serve(outsideOnly{listener})
}

// outsideOnly drops connections from the Pod's own processes, which share the agent's network
// stack and may have fewer rights than it has.
type outsideOnly struct {
	net.Listener
}

func (l outsideOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		// The address is read from each connection because it changes on restore.
		if fromOutside(addrOf(conn.RemoteAddr()), addrOf(conn.LocalAddr())) {
			return conn, nil
		}
		conn.Close()
	}
}

func fromOutside(peer, local netip.Addr) bool {
	return peer.IsValid() && !peer.IsLoopback() && !local.IsLoopback() && peer != local
}

func addrOf(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}

const lastSignal = 64

// surviveSignals takes Go's handlers away wherever it can, since a kernel drops the signals that a
// first process has no handler for. Each that is left costs a system call in every child.
func surviveSignals() {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		switch sig {
		case unix.SIGKILL, unix.SIGSTOP, unix.SIGCONT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU: // Go has none.
		case unix.SIGCHLD, unix.SIGURG, unix.SIGPROF, 32, 33, 34: // The spawner's, the runtime's and the C library's.
		case unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS:
			signal.Ignore(sig) // Go keeps these for real faults, and drops only those that a process sends.
		default:
			signal.Ignore(sig)
			restoreDefault(sig) // Or every child would ignore it too.
		}
	}
}

func restoreDefault(sig syscall.Signal) {
	var action struct{ handler, flags, restorer, mask uint64 } // A handler of zero is SIG_DFL.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, unsafe.Sizeof(action.mask), 0, 0)
}
