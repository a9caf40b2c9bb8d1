package sandbox

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

const (
	// startGrace is how long a new Pod may be starting before status says so. It counts from a
	// timestamp in whole seconds, so at least one second remains.
	startGrace = 2 * time.Second
	// queueGrace is that for a Pod which a Paddock node has said nothing of. The node speaks up
	// about every delay but the queue that it makes in a burst.
	queueGrace = 12 * time.Second
	// maxMessage keeps a long message from a node within what a condition may hold.
	maxMessage = 4096
)

// report returns the status of a Sandbox whose plan has been carried out, or has met with fault.
func report(o observed, p plan, fault *cause, clusterDomain string) agentsv1.SandboxStatus {
	sb, pod := o.sandbox, o.pod()
	status := agentsv1.SandboxStatus{Conditions: conditions(o, p, fault), PodUID: p.holder, Confinement: &o.verdict.Confinement}
	if o.expired() {
		return status
	}
	status.LabelSelector = selector(sb).String()
	status.Recreations = p.recreations
	if o.hasService() && (o.service != nil && tieOf(o.service, sb) == owned || o.service == nil && fault == nil) {
		status.Service = sb.Name
		status.ServiceFQDN = sb.Name + "." + sb.Namespace + ".svc." + clusterDomain
	}
	if pod != nil {
		status.NodeName = pod.Spec.NodeName
		for _, ip := range pod.Status.PodIPs {
			status.PodIPs = append(status.PodIPs, ip.IP)
		}
	}
	return status
}

// holdBack returns how long to put off writing next, or zero. Most Pods are Ready within
// milliseconds, and a status that says only "starting" would delay the one that says so.
func holdBack(o observed, next agentsv1.SandboxStatus) time.Duration {
	was := o.sandbox.Status
	ready := meta.FindStatusCondition(next.Conditions, agentsv1.SandboxConditionReady.String())
	misleads := slices.ContainsFunc(was.Conditions, func(c metav1.Condition) bool {
		t := agentsv1.ConditionType(c.Type)
		return c.Status == metav1.ConditionTrue &&
			(t == agentsv1.SandboxConditionReady || t == agentsv1.SandboxConditionStalled || t == agentsv1.SandboxConditionFinished)
	})
	if ready.Message != startingMessage || misleads || was.PodUID != next.PodUID || was.Recreations != next.Recreations || len(next.PodIPs) > 0 {
		return 0
	}
	pod, grace := o.pod(), startGrace
	if pod == nil {
		return grace
	}
	if o.onPaddockNode && pod.Status.StartTime == nil {
		grace = queueGrace
	}
	return max(0, pod.CreationTimestamp.Add(grace).Sub(o.now))
}
