package client

import (
	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Begun names the verb whose intent a write to a Sandbox has stored, whoever wrote it, or returns
// "". before is nil for a new Sandbox. ended tells from later versions whether the verb has
// succeeded or failed, by the tests that its caller waits on.
func Begun(before, after *agentsv1.Sandbox) (verb string, ended func(*agentsv1.Sandbox) (bool, error)) {
	ready := func(sb *agentsv1.Sandbox) (bool, error) {
		if sb.Is(agentsv1.SandboxConditionReady) {
			return true, nil
		}
		return false, obstacle("start", sb)
	}
	if before == nil {
		if suspended(after) || after.Annotations[paddockv1.ForkAnnotation] != "" {
			return "", nil
		}
		return "create", ready
	}
	pending := paddockv1.PendingSnapshot(after)
	saving := pending != "" && pending != paddockv1.PendingSnapshot(before)
	switch {
	case saving && suspended(after):
		return "pause", pausedSince(after)
	case saving && paddockv1.MovingTo(after) != "":
		return "move", movedSince(after)
	// A pause that fails also ends in Running, but has never stopped and leaves nothing pending.
	case suspended(before) && !suspended(after) && (pending != "" || before.Is(agentsv1.SandboxConditionSuspended)):
		return "resume", ready
	}
	return "", nil
}
