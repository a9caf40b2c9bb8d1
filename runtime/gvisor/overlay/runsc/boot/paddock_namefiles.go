package boot

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"gvisor.dev/gvisor/pkg/abi/linux"
	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/errors/linuxerr"
	"gvisor.dev/gvisor/pkg/fspath"
	"gvisor.dev/gvisor/pkg/log"
	"gvisor.dev/gvisor/pkg/sentry/kernel"
	"gvisor.dev/gvisor/pkg/sentry/kernel/auth"
	"gvisor.dev/gvisor/pkg/sentry/vfs"
	"gvisor.dev/gvisor/pkg/usermem"

	"paddock.dev/paddock/runtime/gvisor/namefiles"
)

const (
	// nameFileAnnotation and a file's name under /etc are the key of that file's text.
	nameFileAnnotation = "dev.paddock.etc/"

	// maxNameFileBytes is several times the largest lists of blocked hosts.
	maxNameFileBytes = 32 << 20
)

func nameFilesOf(spec *specs.Spec) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for key, text := range spec.Annotations {
			if name, ok := strings.CutPrefix(key, nameFileAnnotation); ok && !yield(name, text) {
				return
			}
		}
	}
}

// containerRoot is a container's filesystem, as its root user sees it.
type containerRoot struct {
	ctx   context.Context
	vfs   *vfs.VirtualFilesystem
	creds *auth.Credentials
	dir   vfs.VirtualDentry
}

// openContainerRoot returns a root whose dir the caller releases.
func openContainerRoot(k *kernel.Kernel, mounts *vfs.MountNamespace) containerRoot {
	creds := auth.NewRootCredentials(k.RootUserNamespace())
	ctx := vfs.WithMountNamespace(auth.ContextWithCredentials(k.SupervisorContext(), creds), mounts)
	return containerRoot{ctx, k.VFS(), creds, mounts.Root(ctx)}
}

func (r containerRoot) at(path string) *vfs.PathOperation {
	return &vfs.PathOperation{Root: r.dir, Start: r.dir, Path: fspath.Parse(path)}
}

// createNameFiles replaces whatever the image has in their place, which may be a link.
func createNameFiles(k *kernel.Kernel, spec *specs.Spec, mounts *vfs.MountNamespace) error {
	r := openContainerRoot(k, mounts)
	defer r.dir.DecRef(r.ctx)
	for name, text := range nameFilesOf(spec) {
		if err := r.create("/etc/"+name, text); err != nil {
			return fmt.Errorf("writing /etc/%s: %w", name, err)
		}
	}
	return nil
}

func (r containerRoot) create(path, text string) error {
	if err := r.vfs.MkdirAt(r.ctx, r.creds, r.at("/etc"), &vfs.MkdirOptions{Mode: 0o755}); err != nil && !linuxerr.Equals(linuxerr.EEXIST, err) {
		return err
	}
	if err := r.vfs.UnlinkAt(r.ctx, r.creds, r.at(path)); err != nil && !linuxerr.Equals(linuxerr.ENOENT, err) {
		return err
	}
	file, err := r.vfs.OpenAt(r.ctx, r.creds, r.at(path), &vfs.OpenOptions{Flags: linux.O_WRONLY | linux.O_CREAT | linux.O_EXCL, Mode: 0o644})
	if err != nil {
		return err
	}
	defer file.DecRef(r.ctx)
	_, err = file.Write(r.ctx, usermem.BytesIOSequence([]byte(text)), vfs.WriteOptions{})
	return err
}

// updateNameFiles is for a restored kernel whose tasks have yet to run. It needs l.mu. What the user
// has done to a file must not fail the restore.
func (l *Loader) updateNameFiles(saved map[string]*specs.Spec) {
	for container, id := range l.containerIDs {
		first := l.processes[execID{cid: id}]
		if first == nil || first.tg == nil || saved[container] == nil {
			continue
		}
		mounts := first.tg.Leader().MountNamespace()
		if mounts == nil { // The container has ended.
			continue
		}
		r := openContainerRoot(l.k, mounts)
		for name, now := range nameFilesOf(l.containerSpecs[container]) {
			if before := saved[container].Annotations[nameFileAnnotation+name]; before != now {
				if err := r.update(name, before, now); err != nil {
					log.Warningf("Leaving /etc/%s as it is: %v", name, err)
				}
			}
		}
		r.dir.DecRef(r.ctx)
	}
}

func (r containerRoot) update(name, before, now string) error {
	path := "/etc/" + name
	if _, err := r.sizeOfOwn("/etc", linux.S_IFDIR); err != nil {
		return err
	}
	size, err := r.sizeOfOwn(path, linux.S_IFREG)
	if err != nil {
		return err
	}
	if size > maxNameFileBytes {
		return linuxerr.EFBIG
	}
	file, err := r.vfs.OpenAt(r.ctx, r.creds, r.at(path), &vfs.OpenOptions{Flags: linux.O_RDWR})
	if err != nil {
		return err
	}
	defer file.DecRef(r.ctx)
	old := make([]byte, size)
	if _, err := file.PRead(r.ctx, usermem.BytesIOSequence(old), 0, vfs.ReadOptions{}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	text := namefiles.Update(name, string(old), before, now)
	if text == string(old) {
		return nil
	}
	// In place, and with its room made sure of first, so that a full disk leaves the file whole. To write
	// it as it is takes it out of its layer.
	if _, err := file.PWrite(r.ctx, usermem.BytesIOSequence(old), 0, vfs.WriteOptions{}); err != nil {
		return err
	}
	if err := file.Allocate(r.ctx, 0, 0, uint64(max(len(text), 1))); err != nil {
		return err
	}
	if _, err := file.PWrite(r.ctx, usermem.BytesIOSequence([]byte(text)), 0, vfs.WriteOptions{}); err != nil {
		return err
	}
	return file.SetStat(r.ctx, vfs.SetStatOptions{Stat: linux.Statx{Mask: linux.STATX_SIZE, Size: uint64(len(text))}})
}

// sizeOfOwn refuses a link, a device or a mount, any of which could wait for a task that is stopped.
func (r containerRoot) sizeOfOwn(path string, fileType uint16) (uint64, error) {
	found, err := r.vfs.GetDentryAt(r.ctx, r.creds, r.at(path), &vfs.GetDentryOptions{})
	if err != nil {
		return 0, err
	}
	defer found.DecRef(r.ctx)
	if found.Mount() != r.dir.Mount() {
		return 0, linuxerr.EXDEV
	}
	stat, err := r.vfs.StatAt(r.ctx, r.creds, r.at(path), &vfs.StatOptions{Mask: linux.STATX_TYPE | linux.STATX_SIZE})
	if err == nil && stat.Mode&linux.S_IFMT != fileType {
		err = linuxerr.EINVAL
	}
	return stat.Size, err
}
