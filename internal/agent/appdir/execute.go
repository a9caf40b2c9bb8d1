package appdir

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/spawn"
	"paddock.dev/paddock/internal/agent/wire"
)

const (
	defaultTimeoutSeconds = 300
	maxTimeoutSeconds     = 365 * 24 * 60 * 60
	// timedOutCode is the exit code of timeout(1).
	timedOutCode = 124

	maxRequestBytes = 1 << 20
	// maxOutputBytes is what is kept of each stream. The Go SDK refuses a reply of 16 MiB.
	maxOutputBytes = 7 << 20
)

type result struct {
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode int    `json:"exit_code"`
	TimedOut bool   `json:"timed_out"`
}

// execute runs a shell command. It goes on to its end or timeout even if its caller is cut off,
// as every caller is by a restore.
func (s *Service) execute(w http.ResponseWriter, r *http.Request, p session.Profile) error {
	req := struct {
		Command *string `json:"command"`
		Timeout float64 `json:"timeout_seconds"`
	}{Timeout: defaultTimeoutSeconds}
	switch err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&req); {
	case err != nil:
		return wire.Errorf(connect.CodeInvalidArgument, "reading the request: %w", err)
	case req.Command == nil:
		return wire.Errorf(connect.CodeInvalidArgument, "the request has no command")
	case req.Timeout <= 0 || req.Timeout > maxTimeoutSeconds:
		return wire.Errorf(connect.CodeInvalidArgument, "timeout_seconds must be above 0 and at most %d", maxTimeoutSeconds)
	}
	child, err := s.spawner.StartPiped(spawn.Spec{Profile: p, Argv: []string{"/bin/sh", "-c", *req.Command}}, false)
	if err != nil {
		return err
	}
	var stdout, stderr capture
	var copying sync.WaitGroup
	copying.Go(func() { child.Relay(stdout.add, stderr.add) })

	var res result
	select {
	case <-child.Done():
		res.ExitCode = child.ExitCode()
	case <-time.After(time.Duration(req.Timeout * float64(time.Second))):
		if err := child.Kill(); err != nil {
			return fmt.Errorf("killing the command at its timeout: %w", err)
		}
		res.ExitCode, res.TimedOut = timedOutCode, true
	}
	copying.Wait()

	if dropped := stdout.dropped + stderr.dropped; dropped > 0 {
		stderr.note(fmt.Sprintf("%d bytes of output are left out: each stream is limited to %d", dropped, maxOutputBytes))
	}
	if kills := child.OOMKills(); kills != "" {
		stderr.note(kills)
	}
	if res.TimedOut {
		stderr.note(fmt.Sprintf("the command was killed at its timeout of %g seconds", req.Timeout))
	}
	res.Stdout, res.Stderr = stdout.kept.String(), stderr.kept.String()
	wire.WriteJSON(w, http.StatusOK, res)
	return nil
}

// capture keeps the start of a stream and counts the rest.
type capture struct {
	kept    strings.Builder
	dropped int
}

func (c *capture) add(chunk []byte) {
	n := min(len(chunk), maxOutputBytes-c.kept.Len())
	c.kept.Write(chunk[:n])
	c.dropped += len(chunk) - n
}

// note adds a line of the agent's own.
func (c *capture) note(line string) {
	if c.kept.Len() > 0 && !strings.HasSuffix(c.kept.String(), "\n") {
		c.kept.WriteByte('\n')
	}
	c.kept.WriteString(line + "\n")
}
