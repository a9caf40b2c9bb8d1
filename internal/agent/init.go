package agent

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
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
	agent := New(Config{Log: os.Stdout, MaxProcesses: maxProcesses, EtcDir: "/etc", AppDir: "/app"})
	if _, err := os.Stderr.WriteString("ready\n"); err != nil {
		return fmt.Errorf("reporting readiness: %w", err)
	}
	if err := unix.Dup3(unix.Stdout, unix.Stderr, 0); err != nil {
		return fmt.Errorf("pointing standard error at the log: %w", err)
	}
	return agent.Serve(outsideOnly{listener})
}
