package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
)

// whyNotRunning says why no command can run in a sandbox, and what to do. It is nil if one can.
func whyNotRunning(sb *agentsv1.Sandbox) error {
	switch s, reason := sb.Phase(), sb.Status.Message; s {
	case agentsv1.SandboxRunning, agentsv1.SandboxMoving:
		return nil
	case agentsv1.SandboxPaused, agentsv1.SandboxPausing:
		return fmt.Errorf(`sandbox %q is paused: run "paddock resume %[1]s"`, sb.Name)
	case agentsv1.SandboxSuspended, agentsv1.SandboxSuspending:
		return fmt.Errorf(`sandbox %q is suspended: run "paddock resume %[1]s"`, sb.Name)
	case agentsv1.SandboxExpired:
		return fmt.Errorf("sandbox %q has expired: its lease ran out", sb.Name)
	case agentsv1.SandboxCompleted:
		return fmt.Errorf(`sandbox %q has finished its command: see "paddock logs %[1]s"`, sb.Name)
	case agentsv1.SandboxDeleting:
		return fmt.Errorf("sandbox %q is being deleted", sb.Name)
	case agentsv1.SandboxStarting:
		if sb.Status.PodUID != "" { // Its Pod has started, and something else is in the way.
			return fmt.Errorf("sandbox %q is not ready: %s", sb.Name, reason)
		}
		return fmt.Errorf(`sandbox %q is still starting: "paddock resume %[1]s" waits for it`, sb.Name)
	default:
		return fmt.Errorf("sandbox %q is not running: %s", sb.Name, reason)
	}
}

// inSandbox calls use, and warns if the sandbox has lost state. If use fails it looks again, since a
// loss or the sandbox's phase may be the cause.
func (p *program) inSandbox(ctx context.Context, c *cluster, name string, use func(*paddock.Client) error) error {
	var told string
	warn := func(sb *agentsv1.Sandbox) {
		if loss := sb.Loss().String(); loss != "" && loss != told && isNews(sb, loss) {
			told = loss
			end := "\n"
			if _, isTerminal := terminalFD(p.In); isTerminal {
				end = "\r\n" // It may be raw.
			}
			fmt.Fprintf(p.ErrOut, "paddock: warning: sandbox %q %s%s", name, oneLine(loss), end)
		}
	}
	err := use(c.verbs.WithObserver(warn))
	var sb agentsv1.Sandbox
	if _, exited := errors.AsType[exitCode](err); err == nil || exited || c.Get(ctx, c.key(name), &sb) != nil {
		return err
	}
	warn(&sb)
	return cmp.Or(whyNotRunning(&sb), err)
}

// isNews reports whether this user has yet to be warned of a loss, and notes that they now are. If
// no note can be kept, it is news every time.
func isNews(sb *agentsv1.Sandbox, loss string) bool {
	cache, err := os.UserCacheDir()
	if err != nil {
		return true
	}
	note := filepath.Join(cache, "paddock", "losses", filepath.Base(string(sb.UID)))
	if told, _ := os.ReadFile(note); string(told) == loss {
		return false
	}
	if os.MkdirAll(filepath.Dir(note), 0o700) == nil {
		_ = os.WriteFile(note, []byte(loss), 0o600)
	}
	return true
}
