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
	"k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/podenv"
	"paddock.dev/paddock/internal/node/runtime"
)

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// describe translates a Pod into a sandbox. The caller closes each container's Log, even on error.
func (w *worker) describe(ctx context.Context, pod *corev1.Pod, images []*image.Image, ip netip.Addr) (*runtime.Spec, error) {
	spec := &runtime.Spec{ID: string(w.uid), Dir: w.dir, Hostname: hostname(pod, w.node.DNS), Limits: limitsOf(pod, w.node.Defaults)}
	spec.NameFiles = nameFiles(pod, ip.String(), w.node.DNS)
	// An underscore cannot be in a volume's name.
	shm := runtime.Scratch{Name: "_shm", Source: filepath.Join(w.dir, "shm"), InMemory: true, SizeBytes: spec.Limits.MemoryBytes, Mode: 0o1777}
	if err := os.MkdirAll(shm.Source, 0o700); err != nil {
		return spec, err
	}
	spec.Scratch = append(spec.Scratch, shm)

	for i, c := range startOrder(pod) {
		container := runtime.Container{Name: c.Name, Rootfs: images[i].Rootfs, DiskBytes: diskBytes(c, w.node.Defaults)}
		err := confine(&container, pod, c, images[i].Config.User, images[i].User)
		if err == nil {
			container.Mounts, err = w.mounts(ctx, spec, pod, c, images[i], ip)
		}
		if err != nil {
			return spec, &waitingError{c.Name, reasonConfigFailed, err}
		}
		container.Mounts = withDefault(container.Mounts, runtime.Mount{Source: shm.Source, Destination: "/dev/shm"})
		log, err := w.logs.open(c.Name)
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
func (w *worker) mounts(ctx context.Context, spec *runtime.Spec, pod *corev1.Pod, c *corev1.Container, img *image.Image, ip netip.Addr) (mounts []runtime.Mount, err error) {
	var env []string
	if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.SubPathExpr != "" }) {
		if env, err = w.environment(ctx, pod, c, img, ip); err != nil {
			return nil, err
		}
	}
	for _, wanted := range c.VolumeMounts {
		m, err := w.current().volumes.Mount(wanted, env)
		if err != nil {
			return nil, fmt.Errorf("mounting %s: %w", wanted.MountPath, err)
		}
		mounts = append(mounts, runtime.Mount{Source: m.Source, Destination: path.Join("/", wanted.MountPath), ReadOnly: m.ReadOnly})
		if m.EmptyDir != nil && !slices.ContainsFunc(spec.Scratch, func(s runtime.Scratch) bool { return s.Name == m.Volume }) {
			var source unix.Stat_t
			if err := unix.Stat(m.Source, &source); err != nil {
				return nil, fmt.Errorf("mounting %s: %w", wanted.MountPath, err)
			}
			spec.Scratch = append(spec.Scratch, runtime.Scratch{
				Name: m.Volume, Source: m.Source, Mode: source.Mode &^ unix.S_IFMT, GID: source.Gid,
				InMemory:  m.EmptyDir.Medium == corev1.StorageMediumMemory,
				SizeBytes: scratchBytes(m.EmptyDir, spec.Limits, w.node.Defaults),
			})
		}
	}
	// A mount comes after any that it lies in.
	slices.SortStableFunc(mounts, func(a, b runtime.Mount) int { return len(a.Destination) - len(b.Destination) })
	return mounts, nil
}

// withDefault adds a mount unless the container has its own in that place.
func withDefault(mounts []runtime.Mount, m runtime.Mount) []runtime.Mount {
	if slices.ContainsFunc(mounts, func(own runtime.Mount) bool { return own.Destination == m.Destination }) {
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

// limitsOf bounds a Pod's sandbox. One kernel runs all its containers, so they share the sum of
// their limits. If one has no CPU limit the Pod has none; if one has no memory limit the Pod gets
// the default on top of what the others have.
func limitsOf(pod *corev1.Pod, defaults Defaults) runtime.Limits {
	limits := resource.PodLimits(pod, resource.PodResourcesOptions{})
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	result := runtime.Limits{MemoryBytes: limits.Memory().Value(), CPUShares: cpuShares(requests.Cpu().MilliValue())}
	if !isLimited(pod, corev1.ResourceMemory) {
		result.MemoryBytes = max(limits.Memory().Value()+defaults.MemoryBytes, requests.Memory().Value())
	}
	if isLimited(pod, corev1.ResourceCPU) {
		result.MilliCPU = limits.Cpu().MilliValue()
	}
	return result
}

func isLimited(pod *corev1.Pod, name corev1.ResourceName) bool {
	has := func(r *corev1.ResourceRequirements) bool { return r != nil && !r.Limits.Name(name, "").IsZero() }
	for _, c := range startOrder(pod) {
		if roleOf(pod, c) != setup && !has(&c.Resources) {
			return has(pod.Spec.Resources)
		}
	}
	return true
}

// cpuShares is the kubelet's weight for a request, except that a Pod which asks for nothing weighs a
// tenth of a CPU. At the kubelet's 2 shares, one busy neighbour with a request would starve it.
func cpuShares(milliCPU int64) uint64 {
	const perCPU, most = 1024, 1 << 18
	return uint64(min(max(milliCPU, 100)*perCPU/1000, most))
}

func diskBytes(c *corev1.Container, defaults Defaults) int64 {
	if limit := c.Resources.Limits.StorageEphemeral(); !limit.IsZero() {
		return limit.Value()
	}
	return defaults.DiskBytes
}

func scratchBytes(dir *corev1.EmptyDirVolumeSource, limits runtime.Limits, defaults Defaults) int64 {
	switch {
	case dir.SizeLimit != nil && !dir.SizeLimit.IsZero():
		return dir.SizeLimit.Value()
	case dir.Medium == corev1.StorageMediumMemory:
		return limits.MemoryBytes
	}
	return defaults.DiskBytes
}
