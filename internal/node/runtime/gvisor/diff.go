package gvisor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"paddock.dev/paddock/internal/node/runtime"
)

const diffProgram = "paddock-diff"

// Diff implements runtime.Runtime.
func (h *Host) Diff(ctx context.Context, request runtime.DiffRequest) (result runtime.DiffResult, _ error) {
	for _, side := range []runtime.DiffSide{request.From, request.To} {
		if _, err := os.Stat(filepath.Join(side.Dir, fileListFile)); err != nil {
			return result, errors.New(`it was saved by an earlier release's kernel, which lists no files: "paddock restart" gives a sandbox a new one`)
		}
	}
	input, err := json.Marshal(request)
	if err != nil {
		return result, err
	}
	program := exec.CommandContext(ctx, filepath.Join(h.path(h.current), diffProgram))
	program.Env, program.Stdin = []string{}, bytes.NewReader(input)
	output, err := program.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		cause, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		return result, fmt.Errorf("%s (%w)", cause, err)
	} else if err != nil {
		return result, err
	}
	err = json.Unmarshal(output, &result)
	return result, err
}
