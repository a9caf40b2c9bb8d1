package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"paddock.dev/paddock/internal/node/podenv"
)

// Names in a Set's directory that no volume can have.
const (
	stagingFile = ".staging"
	nothingDir  = ".nothing"
)

// Set is the volumes of one Pod.
type Set struct {
	m   *Manager
	dir string
	pod atomic.Pointer[corev1.Pod]

	// The maps are complete before any goroutine reads them.
	projections map[string]*corev1.ProjectedVolumeSource // by volume name
	objects     map[objectKey]*watched
	tokens      map[*corev1.ServiceAccountTokenProjection]*token

	changed    chan struct{} // holds a signal when the files may be out of date
	background context.Context
	stop       context.CancelFunc
	refreshing sync.WaitGroup

	mountMu  sync.Mutex        // held while subpaths are mounted, or anything is unmounted
	writable map[string]string // the directories of the claims' disks, by mount point
}

// Mount is what the runtime mounts for one of a container's volumeMounts.
type Mount struct {
	Volume string
	// Source is a directory or file on the host.
	Source   string
	ReadOnly bool
	// EmptyDir is set if the runtime is to keep the contents inside the sandbox. Source is then an
	// empty directory with the mode and owner that the volume should have.
	EmptyDir *corev1.EmptyDirVolumeSource
}

func newSet(ctx context.Context, m *Manager, pod *corev1.Pod, dir string) *Set {
	s := &Set{
		m:           m,
		dir:         dir,
		projections: map[string]*corev1.ProjectedVolumeSource{},
		objects:     map[objectKey]*watched{},
		tokens:      map[*corev1.ServiceAccountTokenProjection]*token{},
		changed:     make(chan struct{}, 1),
		writable:    map[string]string{},
	}
	s.background, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.pod.Store(pod.DeepCopy())
	return s
}

func (s *Set) prepare(ctx context.Context) error {
	pod := s.pod.Load()
	if len(pod.Spec.Volumes) == 0 {
		return nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, v := range pod.Spec.Volumes {
		start := func(task func() error) { group.Go(func() error { return inVolume(v.Name, task()) }) }
		switch {
		case v.EmptyDir != nil:
			start(func() error { return makeDir(filepath.Join(s.dir, v.Name), 0o777, fsGroup(pod)) })
		case v.PersistentVolumeClaim != nil:
			start(func() error { return s.mountClaim(ctx, v) })
		case asProjection(v.VolumeSource) == nil:
			start(func() error { return errors.New("its source is not supported") })
		default:
			s.projections[v.Name] = asProjection(v.VolumeSource)
			s.follow(ctx, s.projections[v.Name], start)
		}
	}
	if err := group.Wait(); err != nil || len(s.projections) == 0 {
		return err
	}
	if err := s.writeFiles(); err != nil {
		return err
	}
	s.refreshing.Go(s.refresh)
	return nil
}

// Mount returns the host's side of a volumeMount. env is the container's, for subPathExpr. Nothing
// that a sandbox does afterwards can make Source lead out of the volume.
func (s *Set) Mount(m corev1.VolumeMount, env []string) (Mount, error) {
	mount, err := s.mount(m, env)
	return mount, inVolume(m.Name, err)
}

func (s *Set) mount(m corev1.VolumeMount, env []string) (Mount, error) {
	volumes := s.pod.Load().Spec.Volumes
	i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == m.Name })
	if i < 0 {
		return Mount{}, errors.New("the Pod has no such volume")
	}
	sub, err := subPath(m, env)
	if err != nil {
		return Mount{}, err
	}
	mount := Mount{Volume: m.Name, Source: filepath.Join(s.dir, m.Name, sub), ReadOnly: m.ReadOnly}
	switch v := volumes[i]; {
	case v.EmptyDir != nil && sub != ".":
		return Mount{}, errors.New(noEmptyDirSubPath)
	case v.EmptyDir != nil:
		mount.EmptyDir = v.EmptyDir
	case v.PersistentVolumeClaim != nil:
		mount.ReadOnly = m.ReadOnly || v.PersistentVolumeClaim.ReadOnly
		mount.Source, err = s.claimSource(m.Name, sub)
	default:
		// Only this package writes these volumes, so they hold no links.
		mount.ReadOnly = true
		if _, err = os.Stat(mount.Source); errors.Is(err, fs.ErrNotExist) {
			mount.Source = filepath.Join(s.dir, nothingDir)
			err = makeDir(mount.Source, 0o755, unchanged)
		}
	}
	return mount, err
}

// subPath returns the clean path that m selects in its volume, which is "." for all of it.
func subPath(m corev1.VolumeMount, env []string) (string, error) {
	path := m.SubPath
	if m.SubPathExpr != "" {
		// A variable that is unset or empty would select what is meant for some other Pod.
		if names := podenv.Unset(m.SubPathExpr, env); len(names) > 0 {
			return "", fmt.Errorf("subPathExpr: $(%s) has no value", names[0])
		}
		var err error
		if path, err = podenv.Expand(m.SubPathExpr, env); err != nil {
			return "", fmt.Errorf("subPathExpr: %w", err)
		}
	}
	if filepath.IsAbs(path) || slices.Contains(strings.Split(path, "/"), "..") {
		return "", fmt.Errorf("subPath %q must be relative and without '..'", path)
	}
	return filepath.Clean(path), nil
}

// Update rewrites the downward API's files for a Pod whose labels or annotations have changed. It
// does not wait for that.
func (s *Set) Update(pod *corev1.Pod) {
	s.pod.Store(pod.DeepCopy())
	signal(s.changed)
}

// Close stops refreshing and undoes any mount. The caller removes the directory.
func (s *Set) Close() error {
	s.stop()
	s.refreshing.Wait()
	for _, w := range s.objects {
		s.m.watches.release(w, s.changed)
	}
	s.mountMu.Lock()
	defer s.mountMu.Unlock()
	clear(s.writable)
	return unmountAll(s.m.mountsDir(s.pod.Load().UID))
}

func inVolume(name string, err error) error {
	if err != nil {
		return fmt.Errorf("volume %q: %w", name, err)
	}
	return nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
