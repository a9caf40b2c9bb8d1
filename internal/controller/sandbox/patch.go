package sandbox

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// jsonPatch tests just what a write depends on. A resourceVersion would make it conflict with
// every claim and verb that touches the Sandbox meanwhile.
type jsonPatch []operation

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func (jsonPatch) Type() types.PatchType                { return types.JSONPatchType }
func (p jsonPatch) Data(client.Object) ([]byte, error) { return json.Marshal(p) }

func statusPatch(sb *agentsv1.Sandbox, status agentsv1.SandboxStatus, m memory) jsonPatch {
	patch := jsonPatch{
		{"test", "/metadata/uid", sb.UID},
		// Maintenance writes these two. A test for null passes if the field is absent.
		{"test", "/status/drain", status.Drain}, {"test", "/status/eviction", status.Eviction},
		{"add", "/status", status},
	}
	if m.loss != nil {
		// A pause may have been asked of the lost Pod meanwhile. With the holder forgotten it would
		// never be called off, and its snapshot, which cannot be made, would stay pending.
		patch = append(patch, operation{"add", "/metadata/resourceVersion", sb.ResourceVersion})
	}
	if saved := status.Memory.SavedIn(); saved != "" && saved != sb.Status.Memory.SavedIn() {
		// Had the annotation been dropped meanwhile, the snapshot might be on its way to being collected.
		patch = append(patch, operation{"test", pendingPath, saved})
	}
	return patch
}

var (
	pendingPath  = annotationPath(paddockv1.PendingSnapshotAnnotation)
	movePath     = annotationPath(paddockv1.MoveAnnotation)
	rollbackPath = annotationPath(paddockv1.RollbackAnnotation)
)

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

// whilePending makes a patch that holds only while the same snapshot is pending.
func whilePending(sb *agentsv1.Sandbox, op operation) jsonPatch {
	return jsonPatch{{"test", "/metadata/uid", sb.UID}, {"test", pendingPath, paddockv1.PendingSnapshot(sb)}, op}
}

func turnBackPatch(sb *agentsv1.Sandbox, home string) jsonPatch {
	if target := paddockv1.RollingBackTo(sb); target != "" {
		return append(whilePending(sb, operation{"test", rollbackPath, target}), operation{"remove", rollbackPath, nil})
	}
	return whilePending(sb, operation{"add", movePath, home})
}

func settlePatch(sb *agentsv1.Sandbox, s step) jsonPatch {
	patch := whilePending(sb, operation{"remove", pendingPath, nil})
	for _, key := range []string{paddockv1.MoveAnnotation, paddockv1.RollbackAnnotation, paddockv1.FilesOnlyAnnotation} {
		if sb.Annotations[key] != "" {
			patch = append(patch, operation{"remove", annotationPath(key), nil})
		}
	}
	if s == abort {
		patch = append(patch, operation{"add", "/spec/operatingMode", agentsv1.SandboxOperatingModeRunning})
	}
	return patch
}

func deletingPatch(sb *agentsv1.Sandbox) jsonPatch {
	return jsonPatch{{"test", "/metadata/uid", sb.UID}, {"add", "/status/phase", agentsv1.SandboxDeleting}}
}

// stub is a target for a patch, whose reply would otherwise overwrite what was observed.
func stub(sb *agentsv1.Sandbox) *agentsv1.Sandbox {
	return &agentsv1.Sandbox{Namespace: sb.Namespace, Name: sb.Name}
}
