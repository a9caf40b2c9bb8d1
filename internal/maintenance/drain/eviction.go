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

// answer is the response to an eviction.
type answer int

const (
	// allow leaves it to the API server.
	allow answer = iota
	// hold is 429, which every client of the Eviction API retries.
	hold
	// gone is 404. Clients retry by name, so this protects the moved sandbox's new Pod.
	gone
)

// decideEviction answers an eviction of a Sandbox's Pod, and returns the status.eviction that the
// Sandbox should then have. pod and node are nil if there is none.
func decideEviction(sb *agentsv1.Sandbox, pod *corev1.Pod, node *corev1.Node) (answer, *agentsv1.SandboxEviction) {
	current := sb.Status.Eviction
	switch {
	case sb.DeletionTimestamp != nil:
		return allow, current
	case heldOn(sb) != "":
		return hold, current
	case current != nil && (node == nil || !node.Spec.Unschedulable): // This is the retry of a released eviction.
		return gone, nil
	case isPaddockNode(node) && holdsMemory(pod, sb):
		return hold, &agentsv1.SandboxEviction{NodeName: node.Name}
	case node == nil && paddockv1.MovingTo(sb) != "": // A move that fails returns to the same node.
		return hold, current
	case pod == nil: // Allowing it could evict the Sandbox's next Pod.
		return gone, current
	}
	return allow, current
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
		verdict, err = e.review(ctx, req.Namespace, req.Name, eviction.DeleteOptions)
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

func (e Evictions) review(ctx context.Context, namespace, name string, opts *metav1.DeleteOptions) (answer, error) {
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
	verdict, eviction := decideEviction(sb, pod, node)
	if verdict == hold && heldOn(sb) == "" && targetsEarlierPod(opts, pod) {
		return allow, nil // The API server answers with a conflict.
	}
	if eviction != sb.Status.Eviction {
		err = e.Client.Status().Patch(ctx, withEviction(sb, eviction), kube.LockedPatch(sb))
	}
	return verdict, err
}

// targetsEarlierPod reports whether an eviction is for an earlier Pod of the same name.
func targetsEarlierPod(opts *metav1.DeleteOptions, pod *corev1.Pod) bool {
	return pod != nil && opts != nil && opts.Preconditions != nil && opts.Preconditions.UID != nil && *opts.Preconditions.UID != pod.UID
}

func refuse(err *apierrors.StatusError) admission.Response {
	return admission.Response{Result: &err.ErrStatus}
}
