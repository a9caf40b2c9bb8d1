package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/fsutil"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
)

// bare is the baseline: runsc's own commands on the same build and image, with no cgroup and no agent,
// and with the network made before the clock starts.
type bare struct {
	runsc, dir, rootfs string
	made               int
}

func newBare(ctx context.Context, b *bench) (*bare, error) {
	dir, err := os.MkdirTemp(filepath.Dir(b.DataDir), "bare")
	if err != nil {
		return nil, err
	}
	store, err := image.Open(filepath.Join(dir, "images"))
	if err != nil {
		return nil, err
	}
	images, err := store.Import(ctx, filepath.Join(b.Bin, "libexec", "base-image.tar"))
	if err != nil {
		return nil, err
	}
	return &bare{runsc: filepath.Join(b.StockGVisor(), "runsc"), dir: dir, rootfs: images[0].Rootfs}, nil
}

// close unmounts the namespace that runsc keeps for its gofers.
func (r *bare) close() error {
	pinned, _ := filepath.Glob(filepath.Join(r.dir, "state", "*netns*"))
	for _, path := range pinned {
		_ = unix.Unmount(path, unix.MNT_DETACH)
	}
	return os.RemoveAll(r.dir)
}

// bareSandbox is a bundle and a network namespace, which serve one start or restore.
type bareSandbox struct {
	*bare
	id, address string
}

func (r *bare) prepare(argv []string) (*bareSandbox, error) {
	r.made++
	subnet := fmt.Sprintf("10.99.%d.", r.made%250)
	s := &bareSandbox{bare: r, id: fmt.Sprintf("b%07d-%04d", os.Getpid(), r.made), address: subnet + "2"}
	config, err := json.Marshal(specs.Spec{
		Version: specs.Version,
		Root:    &specs.Root{Path: r.rootfs},
		Process: &specs.Process{Args: argv, Cwd: "/", Env: []string{"PATH=/usr/bin:/bin"}},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.NetworkNamespace, Path: "/run/netns/" + s.id},
		}},
	})
	if err = errors.Join(err, os.Mkdir(s.bundle(), 0o700)); err != nil {
		return nil, err
	}
	// Static ARP entries save the first packet a lookup, as Paddock's do.
	return s, errors.Join(os.WriteFile(filepath.Join(s.bundle(), "config.json"), config, 0o600), command("sh", "-ec", `
		ip netns add $0
		ip link add $0 address 02:00:00:00:00:01 type veth peer eth0 address 02:00:00:00:00:02 netns $0
		ip address add ${1}1/24 dev $0; ip link set $0 up
		ip neighbour add ${1}2 lladdr 02:00:00:00:00:02 dev $0
		ip -n $0 address add ${1}2/24 dev eth0; ip -n $0 link set eth0 up; ip -n $0 link set lo up
		ip -n $0 neighbour add ${1}1 lladdr 02:00:00:00:00:01 dev eth0`, s.id, subnet))
}

func (s *bareSandbox) bundle() string { return filepath.Join(s.dir, s.id) }

func (s *bareSandbox) do(args ...string) error {
	flags := []string{
		"--root=" + filepath.Join(s.dir, "state"), "--overlay2=root:dir=" + s.bundle(),
		"--ignore-cgroups", "--allow-live-tcp-migration=false", "--host-settings=ignore",
	}
	return command(s.runsc, append(append(flags, args...), s.id)...)
}

func (s *bareSandbox) start() error { return s.do("run", "--detach", "--bundle="+s.bundle()) }

func (s *bareSandbox) restore(checkpoint string) error {
	return s.do("restore", "--detach", "--background", "--bundle="+s.bundle(), "--image-path="+checkpoint)
}

// snapshot writes a durable checkpoint and leaves the sandbox running.
func (s *bareSandbox) snapshot(dir string) error {
	if err := s.do("checkpoint", "--leave-running", "--compression=none", "--image-path="+dir); err != nil {
		return err
	}
	var syncs errgroup.Group
	for _, name := range append([]string{"."}, gvisor.CheckpointFiles...) {
		syncs.Go(func() error { return fsutil.Sync(filepath.Join(dir, name)) })
	}
	return syncs.Wait()
}

func (s *bareSandbox) remove() error {
	return errors.Join(s.do("delete", "--force"), command("sh", "-ec", "ip link delete $0; ip netns delete $0", s.id))
}

// command sends output to a file, since a sandbox would keep a pipe open.
func command(name string, args ...string) error {
	output, err := os.CreateTemp("", "bench-output")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Run(); err != nil {
		said, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%s: %w: %s", cmd, err, said)
	}
	return nil
}

// stockGVisor is the directory of a build without Paddock's changes.
