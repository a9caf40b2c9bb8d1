package nodes

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
)

func TestNoCallIsLostOrRepeatedInAMove(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	sandboxes, err := paddockclient.NewForConfig(paddock.Config)
	u.check(err)
	model, err := harness.ConnectMCP(u.ctx, paddock.MCPOverHTTP(u.cli("key", "create", "model")), "")
	u.check(err)
	defer model.Close()

	// Each way in calls without a break, so that a call is on its way at every moment of a move.
	moving, stop := context.WithCancel(u.ctx)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for name, call := range map[string]func(script string) (string, error){
		"cli": func(script string) (string, error) {
			out, err := paddock.Command(u.ctx, "paddock", "-n", u.namespace, "exec", "c", "--", "sh", "-c", script).CombinedOutput()
			return string(out), err
		},
		"client": func(script string) (string, error) {
			var out strings.Builder
			_, err := sandboxes.Exec(u.ctx, u.key("c"), paddockclient.Command{Args: []string{"sh", "-c", script}, Stdout: &out})
			return out.String(), err
		},
		"mcp": func(script string) (string, error) {
			var out struct{ Stdout string }
			err := model.Call(u.ctx, "run", map[string]any{"sandbox": "c", "command": script}, &out)
			return out.Stdout, err
		},
		"router": func(string) (string, error) {
			var count int
			answer, err := u.ask("c")
			_, _ = fmt.Sscanf(answer, c.identity+" %d", &count) // A wrong answer leaves zero.
			return fmt.Sprintln(count - c.count), err
		},
	} {
		callers.Go(func() {
			for n, last := 1, false; !last; n++ {
				last = moving.Err() != nil
				if got, err := call("echo >>/tmp/" + name + "; wc -l </tmp/" + name); err != nil || got != fmt.Sprintln(n) {
					t.Errorf("call %d through the %s gave %q, %v", n, name, got, err)
					return
				}
			}
		})
	}
	for _, to := range []*harness.Node{b, a, b, a} {
		u.check(u.move("c", to.Name))
	}
}
