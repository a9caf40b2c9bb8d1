package roll

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

// turn is one node's part in a roll.
type turn struct {
	Roll
	request *repairmanv1.MaintenanceRequest
	// stop ends the queue.
	stop        func()
	lastMessage string
}

// take does the node's work, unless the queue ends first.
func (t *turn) take(ctx, queue context.Context) error {
	retry := t.request.Spec.State == repairmanv1.InProgress
	if err := t.begin(queue); err != nil {
		if queue.Err() != nil {
			t.report("not begun")
			err = nil
		}
		t.stop() // Or the slot would go to the next node.
		if retry {
			return errors.Join(err, t.markFailed(ctx))
		}
		return errors.Join(err, t.release(ctx))
	}
	t.report("working")
	err := t.Work(ctx, t.request.Spec.Name)
	if err == nil {
		err = t.awaitNode(ctx, "waiting for it to be Ready", kube.NodeReady)
	}
	if err != nil {
		t.stop()
		t.report("failed, and stays out of service: run this again, or give it back with: kubectl delete maintenancerequest " + t.request.Name)
		return errors.Join(err, t.markFailed(ctx))
	}
	if err := t.release(ctx); err != nil {
		return err
	}
	err = t.awaitNode(ctx, t.lastMessage, func(node *corev1.Node) bool {
		return node.Annotations[repairmanv1.CordonedForAnnotation] != t.request.Name
	})
	if err == nil {
		t.report("done")
	}
	return err
}

// begin waits for the approval and the drain, and then says that work is in progress.
func (t *turn) begin(ctx context.Context) (err error) {
	if t.request, err = kube.Wait(ctx, t.Client, t.request, t.mayBegin); err != nil {
		return err
	}
	if drain := t.request.Status.Drain; drain != nil {
		for _, sb := range drain.Paused {
			t.report(fmt.Sprintf("paused %s/%s: %s", sb.Namespace, sb.Name, sb.Reason))
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return t.patch(ctx, func(r *repairmanv1.MaintenanceRequest) { r.Spec.State = repairmanv1.InProgress })
}

func (t *turn) mayBegin(r *repairmanv1.MaintenanceRequest) (bool, error) {
	waiting := meta.FindStatusCondition(r.Status.Conditions, repairmanv1.ConditionWaiting)
	drained := meta.FindStatusCondition(r.Status.Conditions, repairmanv1.ConditionDrained)
	switch deadline := r.Annotations[repairmanv1.DeadlineExceededAnnotation]; {
	case deadline != "":
		return false, errors.New("its deadline passed before its work began")
	case r.Ended():
		return false, fmt.Errorf("someone else ended MaintenanceRequest %q", r.Name)
	case r.Active() && !r.Spec.Drain:
		return true, nil
	case r.Active() && drained != nil:
		t.report(strings.TrimSuffix(strings.ToLower(drained.Reason)+": "+drained.Message, ": "))
		return drained.Status == metav1.ConditionTrue, nil
	case waiting == nil || waiting.Status != metav1.ConditionTrue:
	case waiting.Reason == repairmanv1.ReasonNodeNotFound:
		return false, errors.New("it no longer exists")
	default:
		t.report("waiting: " + waiting.Message)
	}
	return false, nil
}

// awaitNode returns once done holds, or the work has removed the Node.
func (t *turn) awaitNode(ctx context.Context, message string, done func(*corev1.Node) bool) error {
	node, err := kube.Find[corev1.Node](ctx, t.Client, "", t.request.Spec.Name)
	if node == nil || done(node) {
		return err
	}
	t.report(message)
	_, err = kube.Wait(ctx, t.Client, node, func(node *corev1.Node) (bool, error) { return done(node), nil })
	return client.IgnoreNotFound(err)
}

// markFailed keeps the node's slot, for a later roll to take over.
func (t *turn) markFailed(ctx context.Context) error {
	return client.IgnoreNotFound(t.patch(ctx, func(r *repairmanv1.MaintenanceRequest) {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, failedAnnotation, "true")
	}))
}

func (t *turn) release(ctx context.Context) error {
	ctx, cancel := kube.Detach(ctx)
	defer cancel()
	return client.IgnoreNotFound(t.Client.Delete(ctx, t.request))
}

func (t *turn) patch(ctx context.Context, edit func(*repairmanv1.MaintenanceRequest)) error {
	ctx, cancel := kube.Detach(ctx)
	defer cancel()
	patch := client.MergeFrom(t.request.DeepCopy())
	edit(t.request)
	return t.Client.Patch(ctx, t.request, patch)
}

func (t *turn) report(message string) {
	if message != t.lastMessage {
		t.lastMessage = message
		t.Progress(t.request.Spec.Name, message)
	}
}
