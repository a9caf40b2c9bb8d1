package pods

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/runtime"
)

// trimDelay lets a sandbox write again, without a copy, the pages that it was busy with. It also keeps
// the trim out of the way of the restores that follow a capture.
const trimDelay = time.Second

// sandboxOf returns nil unless the Pod has a sandbox.
func (m *Manager) sandboxOf(pod types.UID) *sandbox {
	if w := m.worker(pod); w != nil && w.current().hasSandbox() {
		return w.current().sandbox
	}
	return nil
}

// Share implements snapshot.Sources.
func (m *Manager) Share(pod types.UID, dir string) {
	if s := m.sandboxOf(pod); s != nil {
		s.tend("Sharing a sandbox's layers", func(ctx context.Context) error { return s.Share(ctx, runtime.Checkpoint{Dir: dir}) })
		s.unshared.Store(types.UID(""))
		time.AfterFunc(trimDelay, s.trim)
	}
}

// LayerBytes implements snapshot.Sources.
func (m *Manager) LayerBytes(pod types.UID) int64 {
	if s := m.sandboxOf(pod); s != nil {
		return s.LayerBytes()
	}
	return 0
}

// TrimLayers frees what the sandboxes no longer need of their layers, as after they delete files, and
// takes damaged layers from them.
func (m *Manager) TrimLayers(context.Context) {
	for _, v := range m.withSandboxes() {
		v.sandbox.trim()
	}
}

func (s *sandbox) trim() {
	if uid, _ := s.unshared.Load().(types.UID); uid == "" {
		s.tend("Trimming a sandbox's layers", s.Trim)
	}
}

// tend only logs a failure, since the next snapshot or trim makes up for it.
func (s *sandbox) tend(what string, call func(context.Context) error) {
	if s.alive.Err() != nil { // Its directory may be another sandbox's by now.
		return
	}
	ctx, stop := s.WhileProgressing(s.alive)
	defer stop()
	if err := call(ctx); err != nil && s.alive.Err() == nil && !errors.Is(err, runtime.ErrGone) {
		log.FromContext(ctx).Error(err, what)
	}
}
