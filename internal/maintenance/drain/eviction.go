package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// answer is what an eviction is told.
type answer int

const (
	// allow leaves it to the API server.
	allow answer = iota
	// hold is 429, which every client of the Eviction API tries again.
	hold
	// gone is 404. Clients try again by name, so this spares the moved sandbox's new Pod.
	gone
)

// decideEviction answers an eviction of a Sandbox's Pod, and returns the evictionAnnotation that the
// Sandbox should then have. pod and node are nil if there is none.
func decideEviction(sb *agentsv1.Sandbox, pod *corev1.Pod, node *corev1.Node) (answer, string) {
	mark := sb.Annotations[evictionAnnotation]
	switch {
	case sb.DeletionTimestamp != nil:
		return allow, mark
	case heldOn(sb) != "":
		return hold, mark
	case mark == evictionDone && (node == nil || !node.Spec.Unschedulable):
		return gone, ""
	case isPaddockNode(node) && holdsMemory(pod, sb):
		return hold, node.Name
	case node == nil && paddockv1.MovingTo(sb) != "": // It may yet come back.
		return hold, mark
	case pod == nil: // To allow it would be to evict whatever Pod comes next.
		return gone, mark
	}
	return allow, mark
}

// Evictions is the admission webhook that holds the eviction of a sandbox until the controller of
// Setup has moved or paused it.
type Evictions struct {
	// Client must not read from a cache.
	Client client.Client
}

// Handle answers one review of pods/eviction.
func (e Evictions) Handle(ctx context.Context, req admission.Request) admission.Response {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(req.Object.Raw, &eviction); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if req.DryRun != nil && *req.DryRun || eviction.DeleteOptions != nil && len(eviction.DeleteOptions.DryRun) > 0 {
		return admission.Allowed("")
	}
	var verdict answer
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		verdict, err = e.judge(ctx, req.Namespace, req.Name, eviction.DeleteOptions)
		return err
	})
	switch {
	case err != nil:
		return refuse(apierrors.NewTooManyRequests(fmt.Sprintf("cannot tell whether the Pod is a sandbox that has to be saved: %v", err), 0))
	case verdict == hold:
		return refuse(apierrors.NewTooManyRequests("the sandbox has to be moved or paused first, which Paddock has been asked to do", 0))
	case verdict == gone:
		return refuse(apierrors.NewNotFound(corev1.Resource("pods"), req.Name))
	}
	return admission.Allowed("")
}

func (e Evictions) judge(ctx context.Context, namespace, name string, opts *metav1.DeleteOptions) (answer, error) {
	var (
		sb   *agentsv1.Sandbox
		node *corev1.Node
	)
	pod, err := kube.Find[corev1.Pod](ctx, e.Client, namespace, name)
	switch {
	case err != nil:
	case pod == nil:
		sb, err = kube.Find[agentsv1.Sandbox](ctx, e.Client, namespace, name)
	default:
		sb, err = sandboxOf(ctx, pod, e.Client)
	}
	if sb == nil || err != nil {
		return allow, err
	}
	if pod != nil && pod.Spec.NodeName != "" {
		if node, err = kube.Find[corev1.Node](ctx, e.Client, "", pod.Spec.NodeName); err != nil {
			return hold, err
		}
	}
	verdict, mark := decideEviction(sb, pod, node)
	if verdict == hold && heldOn(sb) == "" && meansAnother(opts, pod) {
		return allow, nil // The API server answers with a conflict.
	}
	if mark != sb.Annotations[evictionAnnotation] {
		err = e.Client.Patch(ctx, withEviction(sb, mark), client.MergeFromWithOptions(sb, client.MergeFromWithOptimisticLock{}))
	}
	return verdict, err
}

// meansAnother reports whether an eviction is for an earlier Pod of the same name.
func meansAnother(opts *metav1.DeleteOptions, pod *corev1.Pod) bool {
	return pod != nil && opts != nil && opts.Preconditions != nil && opts.Preconditions.UID != nil && *opts.Preconditions.UID != pod.UID
}

func refuse(err *apierrors.StatusError) admission.Response {
	return admission.Response{Result: &err.ErrStatus}
}
