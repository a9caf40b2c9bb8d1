package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddocknode "paddock.dev/paddock/internal/node"
	"paddock.dev/paddock/internal/node/network"
)

const (
	tearDownTimeout = 2 * time.Minute
	adoptionNote    = `the next "paddock up" adopts whatever is running`
)

// tearDown ends the remaining Pods and removes their network and mounts from the host, unless that
// would lose a sandbox's memory.
func (m *machine) tearDown(forceCtx context.Context) error {
	// Once these two are gone no sandbox can start or be claimed, so the inventory stays accurate.
	m.processes[server].Stop()
	m.processes[node].Stop()
	if forceCtx.Err() != nil {
		return errors.New("stopped waiting; " + adoptionNote)
	}

	ctx, cancel := context.WithTimeout(forceCtx, tearDownTimeout)
	defer cancel()
	s, err := m.takeInventory(ctx)
	if err != nil {
		return fmt.Errorf("%w; %s", err, adoptionNote)
	}
	if len(s.live) > 0 {
		names := make([]string, len(s.live))
		for i, sandbox := range s.live {
			names[i] = client.ObjectKeyFromObject(sandbox).String()
		}
		return fmt.Errorf("not paused, so left running: %s; %s", strings.Join(names, ", "), adoptionNote)
	}
	for _, object := range s.poolMembers {
		if err := m.client.Delete(ctx, object, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing pool member %s: %w; %s", client.ObjectKeyFromObject(object), err, adoptionNote)
		}
	}

	// What is left is quick, and should not be interrupted.
	ctx, cancel = context.WithTimeout(context.WithoutCancel(forceCtx), tearDownTimeout)
	defer cancel()
	m.processes[kubeProxy].Stop()
	m.processes[coreDNS].Stop()
	if err := paddocknode.Stop(ctx, m.dir.join(nodeDir)); err != nil {
		return fmt.Errorf("ending the remaining Pods: %w", err)
	}
	if err := network.Teardown(ctx, m.networkConfig()); err != nil {
		return fmt.Errorf("removing the sandboxes' network: %w", err)
	}
	return nil
}

// inventory groups Sandboxes by what stopping the node would do to them.
type inventory struct {
	// live have memory that exists nowhere else. That includes those whose pause is in progress.
	live []*agentsv1.Sandbox
	// poolMembers are the unclaimed members of pools and their Pods, with nothing worth saving.
	poolMembers []client.Object
	// starting counts those that may be live in a moment.
	starting int
}

func (m *machine) takeInventory(ctx context.Context) (inventory, error) {
	var sandboxes agentsv1.SandboxList
	if err := m.client.List(ctx, &sandboxes); err != nil {
		return inventory{}, fmt.Errorf("listing sandboxes: %w", err)
	}
	var pods corev1.PodList
	if err := m.client.List(ctx, &pods); err != nil {
		return inventory{}, fmt.Errorf("listing Pods: %w", err)
	}
	var namespaces corev1.NamespaceList
	if err := m.client.List(ctx, &namespaces); err != nil {
		return inventory{}, fmt.Errorf("listing namespaces: %w", err)
	}
	for _, namespace := range namespaces.Items {
		if namespace.DeletionTimestamp != nil { // Its sandboxes are as good as deleted, and it admits no snapshot.
			sandboxes.Items = slices.DeleteFunc(sandboxes.Items, func(sb agentsv1.Sandbox) bool { return sb.Namespace == namespace.Name })
		}
	}
	return sortSandboxes(sandboxes.Items, pods.Items), nil
}

func sortSandboxes(sandboxes []agentsv1.Sandbox, pods []corev1.Pod) inventory {
	podOf := map[types.UID]*corev1.Pod{}
	for i := range pods {
		if owner := metav1.GetControllerOfNoCopy(&pods[i]); owner != nil {
			podOf[owner.UID] = &pods[i]
		}
	}

	var s inventory
	for i := range sandboxes {
		sandbox, pod := &sandboxes[i], podOf[sandboxes[i].UID]
		owner := metav1.GetControllerOfNoCopy(sandbox)
		switch phase := sandbox.Phase(); {
		case phase == agentsv1.SandboxDeleting:
		case owner != nil && owner.Kind == "SandboxWarmPool":
			s.poolMembers = append(s.poolMembers, sandbox)
			if pod != nil {
				s.poolMembers = append(s.poolMembers, pod)
			}
		case phase == agentsv1.SandboxSuspending: // Its owner has asked for the memory to be dropped.
		case pod != nil && hasProcesses(pod): // The phase could miss a start that came just before the server stopped.
			s.live = append(s.live, sandbox)
		case phase == agentsv1.SandboxStarting || phase == agentsv1.SandboxMoving:
			s.starting++
		}
	}
	return s
}

func hasProcesses(pod *corev1.Pod) bool {
	running := func(status corev1.ContainerStatus) bool { return status.State.Running != nil }
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning &&
		slices.ContainsFunc(pod.Status.ContainerStatuses, running)
}
