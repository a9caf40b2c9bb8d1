package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"paddock.dev/paddock/test/harness"
)

// patchesSuite shows what Paddock's changes to gVisor, such as its memory guard, cost the work in a
// sandbox. Two nodes differ in nothing but their build.
func patchesSuite(ctx context.Context, b *bench) error {
	dir, err := os.MkdirTemp("", "paddock-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	both, err := b.addBothBuilds()
	if err != nil {
		return err
	}
	if err := both.create(func(sandbox string) error { return b.createWorkSandbox(ctx, sandbox, filepath.Join(dir, "go")) }); err != nil {
		return err
	}
	for _, work := range workloads {
		err = errors.Join(err, b.compare(work[0], max(b.rounds/3, 1), b.inside(ctx, "patched", work[1]), "stock gVisor", b.inside(ctx, "stock", work[1])))
	}
	return err
}

// bothBuilds is two nodes, one with stock gVisor and one with Paddock's.
type bothBuilds struct {
	*bench
	stock, patched *harness.Node
}

func (b *bench) addBothBuilds() (bothBuilds, error) {
	stock, err := b.AddStockNode()
	if err != nil {
		return bothBuilds{}, err
	}
	patched, err := b.AddNodes(1)
	if err != nil {
		return bothBuilds{}, err
	}
	return bothBuilds{b, stock, patched[0]}, nil
}

// create has its argument make the sandboxes "stock" and "patched", each on its node. Any later one goes to the second.
func (b bothBuilds) create(create func(sandbox string) error) error {
	return errors.Join(
		b.Cordon(b.patched.Name, true), b.Cordon(b.stock.Name, false), create("stock"),
		b.Cordon(b.stock.Name, true), b.Cordon(b.patched.Name, false), create("patched"),
	)
}
