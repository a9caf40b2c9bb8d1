package pods

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Reasons that a container waits or has ended, under the kubelet's names.
const (
	reasonCreating     = "ContainerCreating"
	reasonInitializing = "PodInitializing"
	reasonBackOff      = "CrashLoopBackOff"
	reasonPullFailed   = "ErrImagePull"
	reasonConfigFailed = "CreateContainerConfigError"
	reasonCreateFailed = "CreateContainerError"

	reasonMemoryPressure = "MemoryPressure"

	reasonCompleted   = "Completed"
	reasonError       = "Error"
	reasonStartError  = "StartError"
	reasonOutOfMemory = "OOMKilled"
	reasonUnknown     = "ContainerStatusUnknown"
)

const (
	exitKilled      = 137
	exitStartFailed = 128

	maxBackoff = time.Minute
	// backoffReset is how long something must run for its earlier failures to be forgotten.
	backoffReset = 2 * maxBackoff
)

// state is what a worker has seen of its Pod. A container that will run again is Waiting, so
// Terminated is final.
type state struct {
	startTime  time.Time
	ip         string
	containers map[string]corev1.ContainerStatus

	// reason and message are set when the Pod as a whole has failed.
	reason, message string
	// restoredFrom is the purpose of the Pod's snapshot, once every page of it is loaded.
	restoredFrom paddock.SnapshotPurpose
	lost         loss
	// diskPressure is true while the sandbox is frozen to keep it from filling the disk.
	diskPressure bool
	// unresponsive is true while the sandbox's kernel is stuck in a save.
	unresponsive bool
}

// stateFromStatus picks up where the Pod's status leaves off.
func stateFromStatus(pod *corev1.Pod, now time.Time) state {
	s := state{startTime: now, ip: pod.Status.PodIP, containers: map[string]corev1.ContainerStatus{}}
	if pod.Status.StartTime != nil {
		s.startTime = pod.Status.StartTime.Time
	}
	if pod.Status.Phase == corev1.PodFailed {
		s.reason, s.message = pod.Status.Reason, pod.Status.Message
	}
	for _, c := range startOrder(pod) {
		s.containers[c.Name] = corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: waiting(startingReason(pod), "")}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		s.containers[status.Name] = status
	}
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == paddock.PodRestored:
			s.restoredFrom = paddock.SnapshotPurpose(c.Reason)
		case c.Type == paddock.PodStateLost:
			s.lost = loss{c.Reason, c.Message, c.LastTransitionTime, c.LastProbeTime}
		}
	}
	return s
}

func (s *state) clone() state {
	clone := *s
	clone.containers = maps.Clone(s.containers)
	return clone
}

// hasRun reports whether any container has ever started.
func (s *state) hasRun() bool {
	for _, c := range s.containers {
		if c.State.Waiting == nil || c.LastTerminationState.Terminated != nil {
			return true
		}
	}
	return false
}

// obstacle is why a container cannot start, or nil if none has met one.
func (s *state) obstacle() *corev1.ContainerStateWaiting {
	for _, name := range slices.Sorted(maps.Keys(s.containers)) {
		if w := s.containers[name].State.Waiting; w != nil && !isProgress(w.Reason) {
			return w
		}
	}
	return nil
}

// isStarting reports whether a container is on its way to running.
func (s *state) isStarting() bool {
	for _, c := range s.containers {
		if c.State.Waiting != nil && isProgress(c.State.Waiting.Reason) {
			return true
		}
	}
	return false
}

func isProgress(reason string) bool {
	return reason == reasonCreating || reason == reasonInitializing || reason == paddock.ContainerReasonPulling
}

func (s *state) edit(name string, change func(*corev1.ContainerStatus)) {
	status := s.containers[name]
	change(&status)
	s.containers[name] = status
}

// waitFor says why a container is waiting; with no name, why all that wait are.
func (s *state) waitFor(name, reason, message string) {
	for other, c := range s.containers {
		if c.State.Waiting != nil && (name == "" || name == other) {
			s.edit(other, func(c *corev1.ContainerStatus) { c.State = waiting(reason, message) })
		}
	}
}

// count notes another attempt at running a container.
func (s *state) count(name string) {
	s.edit(name, func(c *corev1.ContainerStatus) {
		if c.LastTerminationState.Terminated != nil {
			c.RestartCount++
		}
	})
}

func (s *state) start(name string, now time.Time) {
	s.count(name)
	s.edit(name, func(c *corev1.ContainerStatus) {
		c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: seconds(now)}}
	})
}

// exit records a container's end. If it is to run again, wait is how long from now.
func (s *state) exit(name string, end corev1.ContainerStateTerminated, again bool, wait time.Duration) {
	s.edit(name, func(c *corev1.ContainerStatus) {
		if c.State.Running != nil {
			end.StartedAt = c.State.Running.StartedAt
		}
		c.Ready, c.Started = false, new(false)
		if !again {
			c.State = corev1.ContainerState{Terminated: &end}
			return
		}
		c.LastTerminationState = corev1.ContainerState{Terminated: &end}
		c.State = waiting(reasonBackOff, fmt.Sprintf("%s; restarting in %s", describeEnd(name, end), wait))
	})
}

// loseSandbox records that the sandbox has ended under its containers. If any of them restarts, a
// new one starts from the beginning, init containers included.
func (s *state) loseSandbox(pod *corev1.Pod, end corev1.ContainerStateTerminated) {
	s.endContainers(pod, end, func(c *corev1.Container) bool { return restarts(pod, c, end.ExitCode) })
	s.lost = loss{Reason: paddock.StateLostReasonSandboxLost, Message: end.Message, At: end.FinishedAt}
}

// awaitRecovery is loseSandbox for one that goes back to a checkpoint, whatever its restart policy. The
// loss is reported once it is known how far.
func (s *state) awaitRecovery(pod *corev1.Pod, end corev1.ContainerStateTerminated) {
	s.endContainers(pod, end, func(*corev1.Container) bool { return true })
	s.waitFor("", reasonCreating, "Going back to a checkpoint, since "+end.Message)
}

func (s *state) endContainers(pod *corev1.Pod, end corev1.ContainerStateTerminated, runsAgain func(*corev1.Container) bool) {
	for _, c := range startOrder(pod) {
		again := runsAgain(c)
		if status := s.containers[c.Name].State; status.Running != nil || status.Waiting != nil && !again {
			s.exit(c.Name, end, again, 0)
		}
	}
	if isFinal(s.phase(pod)) {
		return
	}
	for _, c := range pod.Spec.InitContainers {
		if s.containers[c.Name].State.Terminated != nil {
			s.edit(c.Name, func(c *corev1.ContainerStatus) { c.State, c.Ready = waiting(reasonInitializing, ""), false })
		}
	}
}

// abandon records the end of the containers that were killed with their sandbox.
func (s *state) abandon(now time.Time) {
	for name, c := range s.containers {
		if c.State.Running != nil {
			s.exit(name, corev1.ContainerStateTerminated{ExitCode: exitKilled, Reason: reasonError, FinishedAt: seconds(now)}, false, 0)
		}
	}
}

func describeEnd(name string, end corev1.ContainerStateTerminated) string {
	if end.Message != "" {
		return fmt.Sprintf("container %s ended (%s): %s", name, end.Reason, end.Message)
	}
	return fmt.Sprintf("container %s exited with code %d", name, end.ExitCode)
}

// role is a container's part in its Pod's life.
type role int

const (
	app     role = iota
	setup        // an init container that runs to its end before the next starts
	sidecar      // an init container that keeps running
)

func roleOf(pod *corev1.Pod, c *corev1.Container) role {
	switch {
	case !slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name }):
		return app
	case c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways:
		return sidecar
	}
	return setup
}

// restarts decides whether a container runs again after it exits with code.
func restarts(pod *corev1.Pod, c *corev1.Container, code int32) bool {
	policy := pod.Spec.RestartPolicy
	if c.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*c.RestartPolicy)
	}
	if code == 0 {
		return policy == corev1.RestartPolicyAlways && roleOf(pod, c) != setup
	}
	return policy != corev1.RestartPolicyNever
}

// startOrder lists a Pod's containers as its sandbox holds them. The first app container comes
// first because the sandbox lasts as long as its first container; it stays idle until its turn.
func startOrder(pod *corev1.Pod) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func startingReason(pod *corev1.Pod) string {
	if len(pod.Spec.InitContainers) > 0 {
		return reasonInitializing
	}
	return reasonCreating
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// seconds drops what the API would drop, so that a status equals itself when it is read back.
func seconds(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// loss is how a Pod last lost its memory. The zero value means that it has not.
type loss struct {
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	At      metav1.Time `json:"at"`
	// WentBackTo is the time of its checkpoint, if it had one.
	WentBackTo metav1.Time `json:"wentBackTo"`
}

// loseProcesses records that a running container is to start again. One that has run only briefly
// since the whole sandbox was lost has probably failed because of that, and must not hide it.
func (s *state) loseProcesses(name string, end corev1.ContainerStateTerminated) {
	running := s.containers[name].State.Running
	lostWhole := s.lost.Reason != "" && s.lost.Reason != paddock.StateLostReasonRestarted
	if running == nil || lostWhole && end.FinishedAt.Sub(running.StartedAt.Time) < backoffReset {
		return
	}
	s.lost = loss{Reason: paddock.StateLostReasonRestarted, Message: describeEnd(name, end), At: end.FinishedAt}
}

// report sets the condition. Its time is that of the latest loss, though it was True before.
func (l loss) report(status *corev1.PodStatus, now time.Time) {
	if l.Reason == "" {
		return
	}
	setCondition(status, corev1.PodCondition{Type: paddock.PodStateLost, Reason: l.Reason, Message: l.Message, LastProbeTime: l.WentBackTo}, true, now)
	for i := range status.Conditions {
		if status.Conditions[i].Type == paddock.PodStateLost {
			status.Conditions[i].LastTransitionTime = l.At
		}
	}
}
