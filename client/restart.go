package client

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// FilesOnly is an Edit for Pause and Resume. The sandbox keeps its files, and gets a new kernel and new processes.
func FilesOnly(sb *agentsv1.Sandbox) error {
	name := paddockv1.PendingSnapshot(sb)
	if name == "" || !sb.Suspended() && sb.Status.PodUID != "" && sb.Status.Memory != nil && sb.Status.Memory.Snapshot == name {
		return nil
	}
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, paddockv1.EndProcessesAnnotation, name)
	if sb.Status.Memory.SavedIn() != name {
		sb.Annotations[paddockv1.FilesOnlyAnnotation] = name
	}
	return nil
}

// Restart gives a sandbox a new kernel and new processes on the files that it has, under its present spec.
// edits are made together with the pause that this begins with.
func (c *Client) Restart(ctx context.Context, key client.ObjectKey, edits ...Edit) (*agentsv1.Sandbox, error) {
	cannotStart := func(sb *agentsv1.Sandbox) bool {
		return isStuck(sb) || sb.Status.Memory.SavedIn() != "" && restoreHasFailed(sb)
	}
	restarting := func(sb *agentsv1.Sandbox) error {
		if sb.Suspended() || cannotStart(sb) {
			return setMode(sb, agentsv1.SandboxOperatingModeSuspended, append(edits, FilesOnly))
		}
		// It stays meant to run, so the controllers resume it whatever becomes of this caller.
		paddockv1.SetPendingSnapshot(sb, snapshotName(sb.Name, "restart"))
		return setMode(sb, agentsv1.SandboxOperatingModeRunning, append(edits, FilesOnly))
	}
	begun, err := c.updateWhen(ctx, key, func(sb *agentsv1.Sandbox) (bool, error) {
		if sb.Suspended() {
			return pausable(sb)
		} else if cannotStart(sb) {
			return true, nil
		}
		return savable("restart", sb)
	}, restarting)
	if err != nil {
		return nil, err
	} else if begun.Suspended() {
		if err := c.Pause(ctx, key); err != nil { // This only waits for a Pod with the old spec to go.
			return nil, err
		}
		return c.Resume(ctx, key)
	}
	sb, err := c.await(ctx, begun, func(sb *agentsv1.Sandbox) (bool, error) {
		switch {
		case paddockv1.PendingSnapshot(sb) != paddockv1.PendingSnapshot(begun):
			return true, resultOf("restart", begun, sb)
		case sb.Status.PodUID == "":
			return false, obstacle("restart", sb)
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	return c.awaitReady(ctx, "restart", sb, nil)
}

// WithLimits is an Edit for Restart that changes limits of the first container. What was reserved in full still is.
func WithLimits(limits corev1.ResourceList) Edit {
	return func(sb *agentsv1.Sandbox) error {
		if len(limits) == 0 || len(sb.Spec.PodTemplate.Spec.Containers) == 0 {
			return nil
		}
		resources := &sb.Spec.PodTemplate.Spec.Containers[0].Resources
		next := corev1.ResourceRequirements{Limits: corev1.ResourceList{}, Requests: corev1.ResourceList{}, Claims: resources.Claims}
		maps.Copy(next.Limits, resources.Limits)
		maps.Copy(next.Requests, resources.Requests)
		for name, limit := range limits {
			was, limited := resources.Limits[name]
			switch request, requested := resources.Requests[name]; {
			case !requested && !limited:
				next.Requests[name] = resource.Quantity{} // Kubernetes would default it to the limit.
			case requested && (limited && request.Equal(was) || request.Cmp(limit) > 0):
				next.Requests[name] = limit
			}
			next.Limits[name] = limit
		}
		*resources = next
		return nil
	}
}
