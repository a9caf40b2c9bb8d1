// Package nodes tests Paddock on several real nodes, with a real S3 server for a bucket.
package nodes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"paddock.dev/paddock/test/harness"
)

var (
	paddock *harness.Paddock
	// a and b have one build of gVisor. The build of other is its own, as in the middle of an upgrade.
	a, b, other *harness.Node
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if paddock, err = harness.New(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, paddock.Close(err != nil)) }()
	stopS3, err := startS3()
	if err != nil {
		return err
	}
	defer stopS3()
	if err := paddock.Start(); err != nil {
		return err
	}
	if err := errors.Join(startNodes(), awaitS3()); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}

func startNodes() (err error) {
	for _, node := range []**harness.Node{&a, &b, &other} {
		if *node, err = paddock.NewNode(); err != nil {
			return err
		}
	}
	build := filepath.Join(filepath.Dir(other.DataDir), "build")
	if err := errors.Join(os.CopyFS(build, os.DirFS(other.RuntimeDir)), os.WriteFile(filepath.Join(build, "next"), nil, 0o600)); err != nil {
		return err
	}
	other.RuntimeDir = build
	var starting errgroup.Group
	for _, node := range []*harness.Node{a, b, other} {
		starting.Go(node.Start)
	}
	return starting.Wait()
}
