package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// startScript runs a Node.js script that reads the name of a trial a line, and prints its milliseconds.
func (b *bench) startScript(ctx context.Context, path string, args ...string) (named func(string) trial, stop func() error, err error) {
	node := exec.CommandContext(ctx, b.Node(), append([]string{filepath.Join(b.Bin, "..", path)}, args...)...)
	node.Env, node.Stderr = b.Environ(), os.Stderr
	in, inErr := node.StdinPipe()
	out, outErr := node.StdoutPipe()
	if err := errors.Join(inErr, outErr, node.Start()); err != nil {
		return nil, nil, err
	}
	results := bufio.NewReader(out)
	named = func(name string) trial {
		return func() (time.Duration, error) {
			var milliseconds float64
			_, err := fmt.Fprintln(in, name)
			if err == nil {
				_, err = fmt.Fscanln(results, &milliseconds)
			}
			return time.Duration(milliseconds * float64(time.Millisecond)), err
		}
	}
	return named, func() error { return errors.Join(in.Close(), node.Wait()) }, nil
}
