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
	patched, stock, toolchain := filepath.Join(b.Bin, "libexec", "runtime"), filepath.Join(dir, "stock"), filepath.Join(dir, "go")
	if err := errors.Join(os.CopyFS(stock, os.DirFS(b.stockGVisor())), command("cp", filepath.Join(patched, "paddock-agent"), stock), copyGo(ctx, toolchain)); err != nil {
		return err
	}
	inside := func(sandbox, script string) trial {
		return b.program(ctx, "paddock", "exec", sandbox, "--", "sh", "-ec", script)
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
		for _, step := range []trial{b.program(ctx, "paddock", "create", sandbox), b.program(ctx, "paddock", "cp", toolchain, sandbox+":/opt"), inside(sandbox, prepareWork)} {
			if _, err := step(); err != nil {
				return err
			}
		}
		if err := b.Cordon(node.Name, true); err != nil {
			return err
		}
	}
	for _, work := range workloads {
		err = errors.Join(err, b.compare(work[0], max(b.rounds/3, 1), inside("patched", work[1]), "stock gVisor", inside("stock", work[1])))
	}
	return err
}
