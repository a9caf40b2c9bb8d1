package gvisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// These calls go to the sandbox's control socket, as runsc's own commands do, which saves starting
// a process for each. gVisor's client is not imported because it takes over SIGSEGV and SIGBUS.

// Freeze stops every process. Freezes are counted, and a Thaw without one crashes the sandbox.
func (s *Sandbox) Freeze(ctx context.Context) error { return s.call(ctx, "Pause", nil) }

// Thaw undoes one Freeze.
func (s *Sandbox) Thaw(ctx context.Context) error { return s.call(ctx, "Resume", nil) }

// AwaitRestore returns once a restored sandbox has loaded every page, or with ErrStalled.
func (s *Sandbox) AwaitRestore(ctx context.Context) error {
	ctx, stop := s.WhileProgressing(ctx)
	defer stop()
	err := s.call(ctx, "WaitRestore", nil)
	if err != nil && errors.Is(context.Cause(ctx), ErrStalled) {
		return ErrStalled
	}
	return err
}

// connect fails only if the sandbox or ctx has ended, so that no caller is left wondering whether a
// sandbox that it still has is frozen.
func (s *Sandbox) connect(ctx context.Context) (conn *net.UnixConn, err error) {
	address := &net.UnixAddr{Name: filepath.Join(stateDir(s.id), "runsc-"+s.id+".sock")}
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if conn, err = net.DialUnix("unix", nil, address); err == nil || errors.Is(goneIfMissing(err), ErrGone) {
			return conn, goneIfMissing(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *Sandbox) call(ctx context.Context, method string, argument any, fds ...int) error {
	request, err := json.Marshal(map[string]any{"method": "containerManager." + method, "arg": argument})
	if err != nil {
		return err
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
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
		cause, _, _ := strings.Cut(reply.Err, ":\ngoroutine ") // A failed save adds its Go stack.
		return errors.New(cause)
	}
	return nil
}
