package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/node/snapshot"
)

// record is what the next daemon needs to adopt a sandbox. It is written once the sandbox has
// started whole. It is not synced, since no sandbox outlives its machine.
type record struct {
	snapshot.Contents
	// RestoredFrom is the purpose of the snapshot that the sandbox came from, if it did.
	RestoredFrom paddock.SnapshotPurpose `json:"restoredFrom,omitempty"`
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
		return r, fmt.Errorf("%w: it never finished starting", gvisor.ErrGone)
	}
	return r, err
}

func removeRecord(dir string) error {
	return errors.Join(os.RemoveAll(recordPath(dir)), os.RemoveAll(freezePath(dir)))
}

// adopt takes over the sandbox that an earlier daemon started. It returns nil if there is none. It
// waits out any other failure, since a sandbox that is given up on is killed.
func (w *worker) adopt(ctx context.Context) (r *run) {
	var err error
	settled := retry(ctx, "Adopting a sandbox", func() error {
		if r, err = w.reattach(ctx); errors.Is(err, gvisor.ErrGone) || w.deleted.fired() {
			return nil
		}
		return err
	})
	if !settled || err == nil {
		return r
	}
	if pod, before, _ := w.watch(); before.hasRun() && !isFinal(before.phase(pod)) {
		log.FromContext(ctx).Info("A sandbox ended while the node was down", "err", err)
		w.lose(corev1.ContainerStateTerminated{
			ExitCode: exitKilled, Reason: reasonUnknown, FinishedAt: seconds(time.Now()),
			Message: "the sandbox ended while its node was down",
		})
	}
	return nil
}

func (w *worker) reattach(ctx context.Context) (*run, error) {
	record, err := readRecord(w.dir)
	if err != nil {
		return nil, err
	}
	ip, attached := w.node.Network.Attached()[w.uid]
	if !attached {
		return nil, fmt.Errorf("%w: its network is gone", gvisor.ErrGone)
	}
	sandbox, err := gvisor.Attach(string(w.uid))
	if err != nil {
		return nil, err
	}
	images, err := w.images(record.Contents)
	if err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	for _, c := range record.Containers {
		if _, err := w.log(c.Name); err != nil {
			log.FromContext(ctx).Error(err, "Collecting a container's output")
		}
	}
	w.update(func(s *state) { s.ip = ip.String() })
	r := w.newRun(ctx, sandbox, record, images, ip)
	r.adopted = true
	r.work.Go(r.thawIfOrphaned)
	// The sandbox has its volumes already. This only resumes their updates, so it must not cost it its life.
	r.work.Go(func() { retry(r.alive, "Following a Pod's volumes", func() error { return w.prepareVolumes(r.alive) }) })
	return r, nil
}
