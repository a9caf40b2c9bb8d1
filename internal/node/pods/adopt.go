package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/snapshot"
)

// record is what the next daemon needs to adopt a sandbox. It is written once the sandbox has
// started whole. It is not synced, since no sandbox outlives its machine.
type record struct {
	snapshot.Contents
	// RestoredFrom is the purpose of the snapshot that the sandbox came from, if it did.
	RestoredFrom paddock.SnapshotPurpose `json:"restoredFrom,omitempty"`
	// FromFiles is true if it has only the files of that, and EndsProcesses if it is to end its processes.
	FromFiles     bool `json:"fromFiles,omitempty"`
	EndsProcesses bool `json:"endsProcesses,omitempty"`
	// Session is what the agent's session was in that, as GetSession gives it.
	Session []byte `json:"session,omitempty"`
	// Loss is set if it came from a checkpoint, after a loss.
	Loss *loss `json:"loss,omitempty"`
}

// newRecord describes a sandbox that is about to start. That of a cold start still lacks its containers.
func (w *worker) newRecord(pod *corev1.Pod, from *origin) (r record, err error) {
	if from != nil {
		r = record{Contents: from.Contents, RestoredFrom: from.Purpose, FromFiles: from.filesOnly, Loss: from.loss()}
		r.EndsProcesses = !from.filesOnly && from.Purpose != "" && pod.Annotations[paddock.EndProcessesAnnotation] != ""
		r.Session, err = readSession(from.Dir)
	}
	if from == nil || from.filesOnly {
		r.Build, r.MemoryBytes = w.node.Runtime.CurrentBuild(), 0
	}
	r.FilesOnly, r.Configuration = false, configurationOf(pod)
	return r, err
}

func recordPath(dir string) string { return filepath.Join(dir, "sandbox.json") }

func (r record) write(dir string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(recordPath(dir), text, 0o600)
}

func readRecord(dir string) (r record, err error) {
	text, err := os.ReadFile(recordPath(dir))
	if errors.Is(err, os.ErrNotExist) || err == nil && json.Unmarshal(text, &r) != nil {
		return r, fmt.Errorf("%w: it never finished starting", runtime.ErrGone)
	}
	return r, err
}

// startAdoption takes over the sandbox that an earlier daemon started, if there is one. It retries
// any other failure, since a sandbox that is given up on is killed.
func (l *loop) startAdoption() {
	w, ctx := l.worker, l.ctx
	l.spawn(func() func(*loop) {
		s, err := w.reattach(ctx)
		if err == nil {
			frozenBy := s.frozenBy()
			return func(l *loop) { l.adopt(s, frozenBy) }
		}
		return func(l *loop) {
			if !errors.Is(err, runtime.ErrGone) && !l.deleted {
				l.complete("Adopting a sandbox", err)
				return
			}
			if l.enter(running); l.state.hasRun() && !l.finished() {
				log.FromContext(ctx).Info("A sandbox ended while the node was down", "err", err)
				l.lose(reasonUnknown, "the sandbox ended while its node was down", 0)
			}
		}
	})
}

func (w *worker) reattach(ctx context.Context) (*sandbox, error) {
	record, err := readRecord(w.dir)
	if err != nil {
		return nil, err
	}
	ip, attached := w.node.Network.Attached()[w.uid]
	if !attached {
		return nil, fmt.Errorf("%w: its network is gone", runtime.ErrGone)
	}
	handle, err := w.node.Runtime.Attach(string(w.uid), w.dir, record.Build, limitsOf(w.current().pod, w.node.Defaults))
	if err != nil {
		return nil, err
	}
	var images []*image.Image
	for _, c := range record.Containers {
		img, err := w.node.Images.Get(c.ImageID)
		if err != nil {
			return nil, errors.Join(err, handle.Close())
		}
		images = append(images, img)
		if _, err := w.logs.open(c.Name); err != nil {
			log.FromContext(ctx).Error(err, "Collecting a container's output")
		}
	}
	return w.newSandbox(ctx, handle, record, images, ip), nil
}

func (l *loop) adopt(s *sandbox, frozenBy types.UID) {
	l.enter(running)
	l.install(s)
	if l.isRestoring() {
		l.awaitRestore(nil)
	} else {
		l.run.limitsDue = true // The last daemon may have died during a save.
	}
	// One that was frozen for the disk is thawed, until the disk's guard asks again.
	if l.frozenBy = frozenBy; frozenBy != "" && frozenBy != fullDisk {
		l.pausedBy = frozenBy
		l.spawn(func() func(*loop) {
			if s.w.node.Snapshots.IsWanted(s.alive, frozenBy) {
				return nil
			}
			return func(l *loop) { l.unpause(frozenBy) } // The pause failed or was called off meanwhile.
		})
	}
	// The sandbox has its volumes already. This only resumes their updates, so a failure must not end it.
	l.spawn(func() func(*loop) {
		_ = kube.Retry(s.alive, untilDone(maxBackoff), func(err error) bool {
			log.FromContext(s.alive).Error(err, "Following a Pod's volumes")
			return true
		}, s.w.prepareVolumes)
		return nil
	})
}
