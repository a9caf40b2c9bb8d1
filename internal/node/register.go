package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/apimachinery/lease"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/fsutil"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
	"paddock.dev/paddock/internal/version"
)

const (
	leaseSeconds = 40
	heartbeat    = 10 * time.Second
	maxPods      = 1000
)

// describe returns the Node object for this machine.
func describe(cfg Config, api netip.AddrPort) (*corev1.Node, error) {
	var (
		system unix.Sysinfo_t
		kernel unix.Utsname
	)
	disk, err := fsutil.Statfs(cfg.DataDir)
	if err := errors.Join(err, unix.Sysinfo(&system), unix.Uname(&kernel)); err != nil {
		return nil, fmt.Errorf("measuring this machine: %w", err)
	}
	if api.Addr().IsUnspecified() {
		return nil, fmt.Errorf("the node must listen on the address that the API server reaches it at, not %s", api.Addr())
	}
	// Half the addresses are spare, since those of ended Pods are freed in the background.
	addresses := int64(1) << (32 - cfg.PodCIDR.Bits())
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(int64(system.Totalram)*int64(system.Unit), resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(disk.Size(), resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(min(addresses/2, maxPods), resource.DecimalSI),
	}
	node := &corev1.Node{
		Name: cfg.Name,
		Labels: map[string]string{
			paddock.NodeLabel: "true", corev1.LabelHostname: cfg.Name,
			corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH,
		},
		Annotations: map[string]string{
			paddock.ForkLimitAnnotation: strconv.Itoa(cfg.ForkLimit),
			paddock.ForkLeaseAnnotation: cfg.ForkLease.String(),
		},
		Spec: corev1.NodeSpec{PodCIDR: cfg.PodCIDR.String(), PodCIDRs: []string{cfg.PodCIDR.String()}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: lessReserve(capacity),
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: api.Addr().Unmap().String()}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(api.Port())}},
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH,
				KernelVersion:  unix.ByteSliceToString(kernel.Release[:]),
				KubeletVersion: version.String(), ContainerRuntimeVersion: "paddock://" + version.String(),
			},
		},
	}
	if cfg.Host != nil {
		cfg.Host.fit(node)
	}
	return node, nil
}

// keepRegistered keeps the Node in existence and Ready until ctx ends.
func keepRegistered(ctx context.Context, api kubernetes.Interface, self *corev1.Node, registered func()) {
	var owner atomic.Pointer[metav1.OwnerReference]
	go lease.NewController(clock.RealClock{}, api, self.Name, leaseSeconds, nil, heartbeat, self.Name, corev1.NamespaceNodeLease,
		func(l *coordinationv1.Lease) error {
			if ref := owner.Load(); ref != nil {
				l.OwnerReferences = []metav1.OwnerReference{*ref}
			}
			return nil
		}).Run(ctx)

	retriable := func(err error) bool {
		if !apierrors.IsConflict(err) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Registering the node")
		}
		return true
	}
	announced := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		_ = kube.Retry(ctx, wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: time.Second}, retriable, func(ctx context.Context) error {
			node, err := register(ctx, api, self, announced)
			if announced = err == nil; announced {
				owner.Store(&metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID})
				registered()
			}
			return err
		})
	}, heartbeat)
}

// register writes the Node, unless it has been announced and is still Ready.
func register(ctx context.Context, api kubernetes.Interface, self *corev1.Node, announced bool) (*corev1.Node, error) {
	nodes := api.CoreV1().Nodes()
	now := metav1.Now()
	status := *self.Status.DeepCopy()
	status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "PaddockReady", Message: "The node runs Pods on gVisor",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}}

	node, err := nodes.Get(ctx, self.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && self.Spec.PodCIDR != "" { // Without one, the Node is the operator's to make.
		node = self.DeepCopy()
		node.Status = status
		return nodes.Create(ctx, node, metav1.CreateOptions{})
	}
	if err != nil || announced && kube.NodeReady(node) {
		return node, err
	}
	node.Labels, node.Annotations = labels.Merge(node.Labels, self.Labels), labels.Merge(node.Annotations, self.Annotations)
	node.Status = status
	return nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}) // A Node's status write takes its metadata too.
}

// lessReserve returns what a node that has its machine to itself offers to Pods. The rest is for
// the system, the daemon and, under "paddock up", the control plane, which grow with the machine.
func lessReserve(capacity corev1.ResourceList) corev1.ResourceList {
	whole, offered := capacity.Memory().Value(), capacity.DeepCopy()
	offered[corev1.ResourceMemory] = *resource.NewQuantity(whole-min(1<<30+whole/16, whole/2), resource.BinarySI)
	return offered
}

// totalOf holds sandboxes to the memory that the node offers, and to nine tenths of the host's tasks.
func totalOf(self *corev1.Node) (gvisor.Total, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return gvisor.Total{}, err
	}
	pids, pidsErr := proc.SysctlInts("kernel.pid_max")
	threads, threadsErr := proc.SysctlInts("kernel.threads-max")
	if err := errors.Join(pidsErr, threadsErr); err != nil {
		return gvisor.Total{}, fmt.Errorf("reading the host's limits on tasks: %w", err)
	}
	tasks := int64(min(pids[0], threads[0]))
	return gvisor.Total{MemoryBytes: self.Status.Allocatable.Memory().Value(), Tasks: tasks - tasks/10}, nil
}
