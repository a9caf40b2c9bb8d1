package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock.dev/paddock/test/harness"
)

// mcpSuite times tool calls over both transports, beside the commands that do the same.
func mcpSuite(ctx context.Context, b *bench) error {
	if _, err := b.program(ctx, "paddock", "create", "tools")(); err != nil {
		return err
	}
	return errors.Join(
		b.timeTools(ctx, "stdio", &mcp.CommandTransport{Command: b.Command(ctx, "paddock", "mcp")}),
		b.timeTools(ctx, "HTTP", b.MCPOverHTTP(b.Env("E2B_API_KEY"))),
	)
}

func (b *bench) timeTools(ctx context.Context, name string, over mcp.Transport) (err error) {
	session, err := harness.ConnectMCP(ctx, over, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	call := func(tool string, args map[string]any, want string) trial {
		args["sandbox"] = "tools"
		return func() (time.Duration, error) {
			var out struct{ Stdout, Content string }
			took, err := timed(func() error { return session.Call(ctx, tool, args, &out) })
			if got := out.Stdout + out.Content; err == nil && got != want {
				err = fmt.Errorf("%s gave %.80q, want %.80q", tool, got, want)
			}
			return took, err
		}
	}
	err = b.compare("run over "+name, b.rounds, call("run", map[string]any{"command": "echo hello"}, "hello\n"),
		"paddock exec", b.program(ctx, "paddock", "exec", "tools", "--", "bash", "-c", "echo hello"))
	local := filepath.Join(filepath.Dir(b.DataDir), "file")
	for _, kibibytes := range []int{1, 1024} {
		content := strings.Repeat("A line of text.\n", 64*kibibytes)
		what := fmt.Sprintf(" of %d KiB over %s", kibibytes, name)
		err = errors.Join(err, os.WriteFile(local, []byte(content), 0o600),
			b.compare("write_file"+what, b.rounds, call("write_file", map[string]any{"path": "/tmp/file", "content": content}, ""),
				"paddock cp", b.program(ctx, "paddock", "cp", local, "tools:/tmp/copy")),
			b.compare("read_file"+what, b.rounds, call("read_file", map[string]any{"path": "/tmp/file", "limit": len(content)}, content),
				"paddock cp", b.program(ctx, "paddock", "cp", "tools:/tmp/copy", local)),
		)
	}
	return err
}
