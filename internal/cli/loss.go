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
