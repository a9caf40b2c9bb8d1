package gvisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/runtime"
)

const maxReplyBytes = 16 << 20

// These calls go to the sandbox's control socket, as runsc's own commands do, which saves starting
// a process for each. gVisor's client is not imported because it takes over SIGSEGV and SIGBUS.

func (s *sandbox) Freeze(ctx context.Context) error { return s.call(ctx, "Pause", nil) }

func (s *sandbox) Thaw(ctx context.Context) error { return s.call(ctx, "Resume", nil) }

func (s *sandbox) AwaitRestore(ctx context.Context) error {
	ctx, stop := s.WhileProgressing(ctx)
	defer stop()
	err := s.call(ctx, "WaitRestore", nil)
	if err != nil && errors.Is(context.Cause(ctx), runtime.ErrStalled) {
		return runtime.ErrStalled
	}
	return err
}

func (s *sandbox) connect(ctx context.Context) (conn *net.UnixConn, err error) {
	address := &net.UnixAddr{Name: filepath.Join(stateDir(s.id), "runsc-"+s.id+".sock")}
	mayPass := func(err error) bool { return !errors.Is(err, runtime.ErrGone) }
	err = kube.Retry(ctx, wait.Backoff{Duration: 100 * time.Millisecond}, mayPass, func(ctx context.Context) (err error) {
		if err = ctx.Err(); err == nil {
			conn, err = net.DialUnix("unix", nil, address)
		}
		return goneIfMissing(err)
	})
	return conn, err
}

func (s *sandbox) call(ctx context.Context, method string, argument any, fds ...int) error {
	return s.ask(ctx, method, argument, nil, fds...)
}

// ask is call for a method that has a result.
func (s *sandbox) ask(ctx context.Context, method string, argument, result any, fds ...int) error {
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
		return fmt.Errorf("%w: %w", runtime.ErrGone, err)
	}
	reply := struct {
		Success bool   `json:"success"`
		Err     string `json:"err"`
		Result  any    `json:"result"`
	}{Result: result}
	if err := json.NewDecoder(io.LimitReader(conn, maxReplyBytes)).Decode(&reply); err != nil {
		return fmt.Errorf("%w: %w", runtime.ErrGone, err)
	}
	if !reply.Success {
		cause, _, _ := strings.Cut(reply.Err, ":\ngoroutine ") // A failed save adds its Go stack.
		return errors.New(cause)
	}
	return nil
}
