package pods

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/podenv"
)

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// describe translates a Pod into a sandbox. The caller closes each container's Log, even on error.
func (w *worker) describe(ctx context.Context, pod *corev1.Pod, images []*image.Image, ip netip.Addr) (*gvisor.Spec, error) {
	spec := &gvisor.Spec{ID: string(w.uid), Dir: w.dir, Hostname: hostname(pod, w.node.DNS), Limits: w.limits()}
	spec.NameFiles = nameFiles(pod, ip.String(), w.node.DNS)
	// An underscore cannot be in a volume's name.
	shm := gvisor.Scratch{Name: "_shm", Source: filepath.Join(w.dir, "shm"), InMemory: true, SizeBytes: spec.Limits.MemoryBytes, Mode: 0o1777}
	if err := os.MkdirAll(shm.Source, 0o700); err != nil {
		return spec, err
	}
	spec.Scratch = append(spec.Scratch, shm)

	for i, c := range startOrder(pod) {
		container := gvisor.Container{Name: c.Name, Rootfs: images[i].Rootfs, DiskBytes: diskBytes(c, w.node.Defaults)}
		err := confine(&container, pod, c, images[i].Config.User, images[i].User)
		if err == nil {
			container.Mounts, err = w.mounts(ctx, spec, pod, c, images[i], ip)
		}
		if err != nil {
			return spec, &waitingError{c.Name, reasonConfigFailed, err}
		}
		container.Mounts = withDefault(container.Mounts, gvisor.Mount{Source: shm.Source, Destination: "/dev/shm"})
		log, err := w.log(c.Name)
		if err != nil {
			return spec, err
		}
		if container.Log, err = log.Writer(); err != nil {
			return spec, err
		}
		spec.Containers = append(spec.Containers, container)
	}
	return spec, nil
}

// mounts resolves a container's volumes, and adds its emptyDirs to the sandbox's scratch space.
func (w *worker) mounts(ctx context.Context, spec *gvisor.Spec, pod *corev1.Pod, c *corev1.Container, img *image.Image, ip netip.Addr) (mounts []gvisor.Mount, err error) {
	var env []string
	if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.SubPathExpr != "" }) {
		if env, err = w.environment(ctx, pod, c, img, ip); err != nil {
			return nil, err
		}
	}
	for _, wanted := range c.VolumeMounts {
		m, err := w.volumes.Mount(wanted, env)
		if err != nil {
			return nil, fmt.Errorf("mounting %s: %w", wanted.MountPath, err)
		}
		mounts = append(mounts, gvisor.Mount{Source: m.Source, Destination: path.Join("/", wanted.MountPath), ReadOnly: m.ReadOnly})
		if m.EmptyDir != nil && !slices.ContainsFunc(spec.Scratch, func(s gvisor.Scratch) bool { return s.Name == m.Volume }) {
			var source unix.Stat_t
			if err := unix.Stat(m.Source, &source); err != nil {
				return nil, fmt.Errorf("mounting %s: %w", wanted.MountPath, err)
			}
			spec.Scratch = append(spec.Scratch, gvisor.Scratch{
				Name: m.Volume, Source: m.Source, Mode: source.Mode &^ unix.S_IFMT, GID: source.Gid,
				InMemory:  m.EmptyDir.Medium == corev1.StorageMediumMemory,
				SizeBytes: scratchBytes(m.EmptyDir, spec.Limits, w.node.Defaults),
			})
		}
	}
	// A mount comes after any that it lies in.
	slices.SortStableFunc(mounts, func(a, b gvisor.Mount) int { return len(a.Destination) - len(b.Destination) })
	return mounts, nil
}

// withDefault adds a mount unless the container has its own in that place.
func withDefault(mounts []gvisor.Mount, m gvisor.Mount) []gvisor.Mount {
	if slices.ContainsFunc(mounts, func(own gvisor.Mount) bool { return own.Destination == m.Destination }) {
		return mounts
	}
	return append(mounts, m)
}

func (w *worker) environment(ctx context.Context, pod *corev1.Pod, c *corev1.Container, img *image.Image, ip netip.Addr) ([]string, error) {
	services, err := w.services(ctx, pod)
	if err != nil {
		return nil, err
	}
	return podenv.Resolve(ctx, w.node.Live, podenv.Input{
		Pod: pod, Container: c, Services: services,
		ImageEnv: slices.Concat([]string{defaultPath, "HOSTNAME=" + hostname(pod, w.node.DNS)}, img.Config.Env),
		PodIP:    ip.String(), HostIP: w.node.HostIP, Allocatable: w.node.Allocatable,
	})
}

// services are those that a Pod's environment names.
func (w *worker) services(ctx context.Context, pod *corev1.Pod) ([]corev1.Service, error) {
	var list corev1.ServiceList
	if isTrue(pod.Spec.EnableServiceLinks) {
		if err := w.node.Cache.List(ctx, &list, client.InNamespace(pod.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	var api corev1.Service
	err := w.node.Cache.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, &api)
	return append(list.Items, api), client.IgnoreNotFound(err)
}
