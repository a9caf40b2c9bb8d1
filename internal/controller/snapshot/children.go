package snapshot

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// parallelWrites is how many children are created or deleted at a time.
const parallelWrites = 32

// createChildren does not wait for the capture: the node starts each child as soon as it can.
func (r *reconciler) createChildren(ctx context.Context, snap *paddockv1.SandboxSnapshot, model *agentsv1.Sandbox) error {
	err := inParallel(childNames(snap), func(name string) error {
		child := model.DeepCopy()
		child.Name = name
		return r.client.Create(ctx, child)
	})
	if err == nil {
		return nil
	}
	outcome := &paddockv1.ForkStatus{Reason: agentsv1.SandboxReasonReconcilerError, Message: "creating a child: " + err.Error()}
	if apierrors.IsForbidden(err) {
		outcome.Reason = agentsv1.SandboxReasonForbidden
	}
	children, err := r.children(ctx, snap)
	if err != nil {
		return err
	}
	return r.conclude(ctx, snap, children, outcome)
}

func (r *reconciler) reconcileFork(ctx context.Context, snap *paddockv1.SandboxSnapshot) error {
	children, err := r.children(ctx, snap)
	if err != nil {
		return err
	}
	if snap.Status.Fork == nil {
		if outcome := judgeFork(snap, children); outcome != nil {
			return r.conclude(ctx, snap, children, outcome)
		}
		return nil
	}
	// A request to create a child can take effect after it has been reported as failed.
	if err := r.undo(ctx, children, snap.Status.Fork); err != nil {
		return err
	}
	return r.collect(ctx, snap)
}

// conclude reports a failure only once no child is left.
func (r *reconciler) conclude(ctx context.Context, snap *paddockv1.SandboxSnapshot, children []*agentsv1.Sandbox, outcome *paddockv1.ForkStatus) error {
	if err := r.undo(ctx, children, outcome); err != nil {
		return err
	}
	patch := client.MergeFrom(snap.DeepCopy())
	snap.Status.Fork = outcome
	if err := r.client.Status().Patch(ctx, snap, patch); err != nil {
		return fmt.Errorf("recording the fork's outcome: %w", err)
	}
	return nil
}

// undo deletes the children of a fork that has failed.
func (r *reconciler) undo(ctx context.Context, children []*agentsv1.Sandbox, outcome *paddockv1.ForkStatus) error {
	if outcome.Reason == "" {
		return nil
	}
	return inParallel(children, func(child *agentsv1.Sandbox) error {
		return client.IgnoreNotFound(r.client.Delete(ctx, child.DeepCopy(), client.Preconditions{UID: &child.UID}))
	})
}

// children returns those that exist. They are the cache's own objects, and must not be changed.
func (r *reconciler) children(ctx context.Context, snap *paddockv1.SandboxSnapshot) ([]*agentsv1.Sandbox, error) {
	var children []*agentsv1.Sandbox
	for _, name := range childNames(snap) {
		child, err := kube.Find[agentsv1.Sandbox](ctx, r.client, snap.Namespace, name, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		if child != nil && child.DeletionTimestamp == nil && child.Annotations[paddockv1.FromSnapshotAnnotation] == snap.Name {
			children = append(children, child)
		}
	}
	return children, nil
}

// inParallel calls do for every item, even after one has failed, and returns the first error.
func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
