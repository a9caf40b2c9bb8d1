package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Two rules let Pause and Start be repeated, interrupted and raced without loss:
//
//   - The mark and the replica count change together, in one conditional write.
//   - An autoscaler is deleted only at a version that the mark has held, and the mark is removed
//     only when each autoscaler exists at another.

// Pause saves the app's replica count and autoscalers, scales it to zero, and deletes the autoscalers.
func (a App) Pause(ctx context.Context) error {
	_, err := a.operate(ctx, Either, func(w Workload) error {
		live, err := a.autoscalers(ctx, w.Kind)
		if err != nil {
			return err
		}
		text, err := markFor(w, live)
		if err != nil {
			return err
		}
		err = a.edit(ctx, w, func() {
			w.Object.SetAnnotations(labels.Merge(w.Object.GetAnnotations(), labels.Set{pauseAnnotation: text}))
			*w.Replicas = 0
		})
		for i := 0; err == nil && i < len(live); i++ {
			err = a.deleteVersion(ctx, &live[i])
		}
		return err
	})
	return err
}

// Start restores what Pause saved. It does nothing to an app that is not paused.
func (a App) Start(ctx context.Context) error {
	_, err := a.operate(ctx, Either, func(w Workload) error {
		if !w.marked() {
			return nil
		}
		return a.start(ctx, w, nil)
	})
	return err
}

// start restores the autoscalers and removes the mark. Nil replicas means the saved count.
func (a App) start(ctx context.Context, w Workload, replicas *int32) error {
	m, err := readMark(w)
	if err != nil {
		return err
	}
	for _, saved := range m.Autoscalers {
		if err := a.restore(ctx, w, saved); err != nil {
			return fmt.Errorf("restoring autoscaler %q: %w", saved.Metadata.Name, err)
		}
	}
	return a.edit(ctx, w, func() {
		delete(w.Object.GetAnnotations(), pauseAnnotation)
		*w.Replicas = *cmp.Or(replicas, m.Replicas)
	})
}

func (a App) restore(ctx context.Context, w Workload, saved autoscaler) error {
	h := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: *saved.Metadata.DeepCopy(), Spec: saved.Spec}
	h.Namespace = a.key.Namespace
	// A concurrent Pause could delete the saved version after the mark is gone, so delete that version now.
	if h.UID != "" {
		if err := a.deleteVersion(ctx, h); err != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	h.UID, h.ResourceVersion = "", ""
	err := a.client.Create(ctx, h)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	var live autoscalingv2.HorizontalPodAutoscaler
	switch getErr := a.client.Get(ctx, client.ObjectKeyFromObject(h), &live); {
	case apierrors.IsNotFound(getErr), live.DeletionTimestamp != nil:
		return apierrors.NewConflict(autoscalingv2.Resource("horizontalpodautoscalers"), h.Name, errors.New("it is being deleted"))
	case getErr != nil:
		return getErr
	case !targets(live.Spec.ScaleTargetRef, w.Kind, a.key.Name):
		return err
	}
	return nil
}

// deleteVersion deletes an object unless it has changed, which is a conflict.
func (a App) deleteVersion(ctx context.Context, obj client.Object) error {
	return client.IgnoreNotFound(a.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}))
}

// ParseReplicas reads a replica count.
func ParseReplicas(text string) (int32, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("the replica count must be a whole number from 0 to 2147483647, not %.30q", text))
	}
	return int32(n), nil
}

// Scale sets the replica count. Any count but zero starts a paused app, so that no app runs while
// marked as paused. The remark says what else the caller should know.
func (a App) Scale(ctx context.Context, kind Kind, replicas int32) (scaled client.Object, remark string, err error) {
	var remarks []string
	w, err := a.operate(ctx, kind, func(w Workload) error {
		if w.marked() && replicas > 0 {
			remarks = []string{"the app was paused, and is now started"}
			return a.start(ctx, w, &replicas)
		}
		return a.edit(ctx, w, func() { *w.Replicas = replicas })
	})
	if err != nil {
		return nil, "", err
	}
	live, _ := a.autoscalers(ctx, w.Kind) // The scaling is done, whether or not the caller may see these.
	for _, h := range live {
		remarks = append(remarks, fmt.Sprintf("HorizontalPodAutoscaler %q may override this count", h.Name))
	}
	return w.Object, strings.Join(remarks, "; "), nil
}
