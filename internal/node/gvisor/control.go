package gvisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// These calls go to the sandbox's control socket, as runsc's own commands do, which saves starting
// a process for each. gVisor's client is not imported because it takes over SIGSEGV and SIGBUS.

// Freeze stops every process. Freezes are counted, and a Thaw without one crashes the sandbox.
func (s *Sandbox) Freeze() error { return s.call(context.Background(), "Pause", nil) }

// Thaw undoes one Freeze.
func (s *Sandbox) Thaw() error { return s.call(context.Background(), "Resume", nil) }

// AwaitRestore returns once a restored sandbox has loaded every page.
func (s *Sandbox) AwaitRestore(ctx context.Context) error { return s.call(ctx, "WaitRestore", nil) }

func (s *Sandbox) call(ctx context.Context, method string, argument any, fds ...int) error {
	request, err := json.Marshal(map[string]any{"method": "containerManager." + method, "arg": argument})
	if err != nil {
		return err
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(stateDir(s.id), "runsc-"+s.id+".sock")})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, _, err := conn.WriteMsgUnix(request, unix.UnixRights(fds...), nil); err != nil {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	var reply struct {
		Success bool   `json:"success"`
		Err     string `json:"err"`
	}
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	if !reply.Success {
		return errors.New(reply.Err)
	}
	return nil
}
