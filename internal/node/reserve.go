package node

import (
	"context"
	"fmt"
	"math"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"paddock.dev/paddock/internal/node/gvisor"
)

// lessReserve returns what a node that has its machine to itself offers to Pods. The rest is for
// the system, the daemon and, under "paddock up", the control plane, which grow with the machine.
func lessReserve(capacity corev1.ResourceList) corev1.ResourceList {
	whole, offered := capacity.Memory().Value(), capacity.DeepCopy()
	offered[corev1.ResourceMemory] = *resource.NewQuantity(whole-min(1<<30+whole/16, whole/2), resource.BinarySI)
	return offered
}

// totalOf holds sandboxes to the memory that the node offers, and to nine tenths of the host's tasks.
func totalOf(self *corev1.Node) (gvisor.Total, error) {
	tasks := int64(math.MaxInt64)
	for _, setting := range []string{"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"} {
		var most int64
		text, err := os.ReadFile(setting)
		if err == nil {
			_, err = fmt.Sscan(string(text), &most)
		}
		if err != nil {
			return gvisor.Total{}, fmt.Errorf("reading %s: %w", setting, err)
		}
		tasks = min(tasks, most)
	}
	return gvisor.Total{MemoryBytes: self.Status.Allocatable.Memory().Value(), Tasks: tasks - tasks/10}, nil
}

// guardMemory kills single processes before the sandboxes together reach that total.
func (d *daemon) guardMemory(ctx context.Context) error {
	d.parts.Memory.Run(ctx, d.pods.Killable)
	return nil
}
