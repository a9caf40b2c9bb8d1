package pods

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/podenv"
	"paddock.dev/paddock/internal/storage/space"
)

// progressInterval spaces the status writes that show a pull's progress.
const progressInterval = 500 * time.Millisecond

// pull gets the images of a new sandbox, and returns its record. Those of a snapshot are found by
// their IDs, whatever their names now stand for.
func (w *worker) pull(ctx context.Context, pod *corev1.Pod, from *origin) (r record, images []*image.Image, err error) {
	if err := space.Check(w.dir, 0); err != nil { // Or new sandboxes, a little each, would use up the reserve.
		return r, nil, err
	}
	if r, err = w.newRecord(pod, from); err != nil {
		return r, nil, from.failed(pod, err)
	}
	for i, c := range startOrder(pod) {
		var img *image.Image
		if from == nil {
			if img, err = w.ensureImage(ctx, pod, c.Name, c.Image, c.ImagePullPolicy); err == nil {
				r.Containers = append(r.Containers, paddock.SnapshotContainer{Name: c.Name, Image: c.Image, ImageID: img.ID, Reference: img.Reference})
			}
		} else if img, err = w.node.Images.Get(r.Containers[i].ImageID); err != nil {
			saved := r.Containers[i]
			if img, err = w.ensureImage(ctx, pod, c.Name, cmp.Or(saved.Reference, saved.Image), c.ImagePullPolicy); err == nil && img.ID != saved.ImageID {
				err = from.failed(pod, fmt.Errorf("it needs %s as image %s, and this node has %s", saved.Image, saved.ImageID, img.ID))
			}
		}
		if err != nil {
			return r, nil, err
		}
		images = append(images, img)
	}
	return r, images, nil
}

func (w *worker) ensureImage(ctx context.Context, pod *corev1.Pod, container, name string, policy corev1.PullPolicy) (*image.Image, error) {
	var shown time.Time
	img, err := w.node.Images.Ensure(ctx, image.Request{
		Name: name, Policy: policy, Namespace: pod.Namespace,
		Secrets: func(ctx context.Context) ([]corev1.Secret, error) { return w.pullSecrets(ctx, pod) },
		Progress: func(done, total int64) {
			if time.Since(shown) >= progressInterval {
				shown = time.Now()
				w.update(func(s *state) { s.waitFor(container, paddock.ContainerReasonPulling, progress(name, done, total)) })
			}
		},
	})
	if err != nil {
		return nil, &waitingError{container, reasonPullFailed, err}
	}
	if !shown.IsZero() {
		w.note("Pulled", "Pulled image "+name)
		w.update(func(s *state) { s.waitFor(container, startingReason(pod), "") })
	}
	return img, nil
}

func progress(name string, done, total int64) string {
	const mebibyte = 1 << 20
	return fmt.Sprintf("Pulling %s: %.1f of %.1f MiB", name, float64(done)/mebibyte, float64(total)/mebibyte)
}

// pullSecrets skips a Secret that does not exist, as the kubelet does: the image may be public.
func (w *worker) pullSecrets(ctx context.Context, pod *corev1.Pod) (secrets []corev1.Secret, _ error) {
	for _, ref := range pod.Spec.ImagePullSecrets {
		secret, err := podenv.OnceAllowed(ctx, apierrors.IsForbidden, func() (*corev1.Secret, error) {
			return w.node.API.CoreV1().Secrets(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		})
		switch {
		case apierrors.IsNotFound(err):
			w.warn("FailedToRetrieveImagePullSecret", fmt.Sprintf("Secret %q does not exist", ref.Name))
		case err != nil:
			return nil, fmt.Errorf("reading pull secret %q: %w", ref.Name, err)
		default:
			secrets = append(secrets, *secret)
		}
	}
	return secrets, nil
}
