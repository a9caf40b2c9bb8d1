package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	restclient "k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/apimachinery/lease"
	"k8s.io/utils/clock"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// simNode is a node that runs nothing. Under its own name it keeps a lease, watches its Pods, and
// reports each one Ready or gone at once, in one write, as a real node does.
type simNode struct {
	name, podIP string
	api         kubernetes.Interface
	fail        context.CancelCauseFunc
}

// startSimNode simulates a node until ctx ends, and calls fail on an error.
func startSimNode(ctx context.Context, admin *restclient.Config, number int, fail context.CancelCauseFunc) (err error) {
	n := &simNode{name: fmt.Sprintf("sim-%04d", number), podIP: fmt.Sprintf("10.%d.%d.3", 64+number/256, number%256), fail: fail}
	config := restclient.CopyConfig(admin)
	config.Impersonate = restclient.ImpersonationConfig{UserName: "system:node:" + n.name, Groups: []string{"system:nodes", "paddock:nodes"}}
	config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
	if n.api, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	capacity := corev1.ResourceList{"cpu": resource.MustParse("64"), "memory": resource.MustParse("256Gi"), "pods": resource.MustParse("1000")}
	node := &corev1.Node{
		Name: n.name, Labels: map[string]string{paddockv1.NodeLabel: "true", corev1.LabelHostname: n.name},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if _, err := n.api.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	go lease.NewController(clock.RealClock{}, n.api, n.name, 40, nil, 10*time.Second, n.name, corev1.NamespaceNodeLease, nil).Run(ctx)
	tend := func(pod any) { go n.tend(ctx, pod.(*corev1.Pod)) }
	_, pods := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ListerWatcher: toolscache.NewListWatchFromClient(n.api.CoreV1().RESTClient(), "pods", "", fields.OneTermEqualSelector("spec.nodeName", n.name)),
		ObjectType:    &corev1.Pod{},
		Handler:       toolscache.ResourceEventHandlerFuncs{AddFunc: tend, UpdateFunc: func(_, pod any) { tend(pod) }},
	})
	go pods.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), pods.HasSynced)
	return ctx.Err()
}

func (n *simNode) tend(ctx context.Context, pod *corev1.Pod) {
	var err error
	switch pods := n.api.CoreV1().Pods(pod.Namespace); {
	case pod.DeletionTimestamp != nil && *pod.DeletionGracePeriodSeconds > 0:
		err = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	case pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending:
		pod = pod.DeepCopy()
		pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, n.podIP
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) { // A conflict means that a newer Pod is on its way.
		n.fail(fmt.Errorf("%s: %w", n.name, err))
	}
}
