package placement

import (
	"fmt"
	"slices"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// Anchor says what ties a Sandbox to its node, or is "" if it may move.
func Anchor(sb *agentsv1.Sandbox) string {
	if volume := WritableVolume(&sb.Spec.SandboxBlueprint); volume != "" {
		return fmt.Sprintf("volume %q is a writable PersistentVolumeClaim, which a snapshot does not hold", volume)
	}
	if node := sb.Spec.PodTemplate.Spec.NodeName; node != "" {
		return fmt.Sprintf("its podTemplate names node %q", node)
	}
	return ""
}

// WritableVolume names a volume that two copies of a Sandbox would have to share or go without.
func WritableVolume(blueprint *agentsv1.SandboxBlueprint) string {
	if len(blueprint.VolumeClaimTemplates) > 0 {
		return blueprint.VolumeClaimTemplates[0].Name
	}
	spec := &blueprint.PodTemplate.Spec
	written := map[string]bool{}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range container.VolumeMounts {
			written[mount.Name] = written[mount.Name] || !mount.ReadOnly
		}
	}
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; volume.Ephemeral != nil || claim != nil && !claim.ReadOnly && written[volume.Name] {
			return volume.Name
		}
	}
	return ""
}
