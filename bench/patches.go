package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// patchesSuite shows what Paddock's changes to gVisor, such as its memory guard, cost the work in a
// sandbox. Two nodes differ in nothing but their build.
func patchesSuite(ctx context.Context, b *bench) error {
	dir, err := os.MkdirTemp("", "paddock-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	patched, stock := filepath.Join(b.Bin, "libexec", "runtime"), filepath.Join(dir, "stock")
	if err := errors.Join(os.CopyFS(stock, os.DirFS(b.stockGVisor())), command("cp", filepath.Join(patched, "paddock-agent"), stock)); err != nil {
		return err
	}
	for sandbox, build := range map[string]string{"patched": patched, "stock": stock} {
		node, err := b.NewNode()
		if err != nil {
			return err
		}
		node.RuntimeDir = build
		if err := node.Start(); err != nil {
			return err
		}
		// The cordon sends the next sandbox to the next node.
		if err := errors.Join(b.createWorkSandbox(ctx, sandbox, filepath.Join(dir, "go")), b.Cordon(node.Name, true)); err != nil {
			return err
		}
	}
	for _, work := range workloads {
		err = errors.Join(err, b.compare(work[0], max(b.rounds/3, 1), b.inside(ctx, "patched", work[1]), "stock gVisor", b.inside(ctx, "stock", work[1])))
	}
	return err
}
