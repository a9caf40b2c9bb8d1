package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// inSandbox calls use, and warns if the sandbox has lost state. It looks while use runs, so as to add
// no round trip, and again if use fails, which a loss or the sandbox's phase may be the cause of.
func (p *program) inSandbox(ctx context.Context, c *cluster, sandbox string, use func() error) error {
	var told string
	warn := func() (notRunning error) {
		var sb agentsv1.Sandbox
		if c.Get(ctx, c.key(sandbox), &sb) != nil {
			return nil //nolint:nilerr // It is for use to say what is wrong.
		}
		if loss := sb.Loss().String(); loss != "" && loss != told && isNews(&sb, loss) {
			told = loss
			end := "\n"
			if _, isTerminal := terminalFD(p.In); isTerminal {
				end = "\r\n" // It may be raw.
			}
			fmt.Fprintf(p.ErrOut, "paddock: warning: sandbox %q %s%s", sandbox, oneLine(loss), end)
		}
		return whyNotRunning(&sb)
	}
	var looking sync.WaitGroup
	looking.Go(func() { _ = warn() })
	err := use()
	looking.Wait()
	if _, exited := errors.AsType[exitCode](err); err != nil && !exited {
		return cmp.Or(warn(), err)
	}
	return err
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
