package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// StockGVisor is the directory of the gVisor that has none of Paddock's changes.
func (p *Paddock) StockGVisor() string { return filepath.Join(p.Bin, "tools", "stock-gvisor") }

// AddStockNode starts a node that differs from the others in nothing but having that gVisor.
func (p *Paddock) AddStockNode() (*Node, error) {
	node, err := p.NewNode()
	if err != nil {
		return nil, err
	}
	build := filepath.Join(node.dir, "stock")
	if err := os.CopyFS(build, os.DirFS(p.StockGVisor())); err != nil {
		return nil, err
	}
	agent, err := os.ReadFile(filepath.Join(node.RuntimeDir, "paddock-agent"))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(build, "paddock-agent"), agent, 0o755); err != nil {
		return nil, err
	}
	node.RuntimeDir = build
	return node, node.Start()
}

// InstallWorkloads gives a sandbox of the base image the programs of hack/workload-files.
func (p *Paddock) InstallWorkloads(ctx context.Context, sandbox string) error {
	archive, err := os.Open(filepath.Join(p.Bin, "..", ".cache", "workloads.tar"))
	if err != nil {
		return err
	}
	defer archive.Close()
	unpack := p.Command(ctx, "paddock", "exec", "-i", sandbox, "--", "tar", "-xC/", "--keep-directory-symlink", "--skip-old-files")
	unpack.Stdin = archive
	if output, err := unpack.CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking the workloads: %w: %s", err, output)
	}
	return nil
}
