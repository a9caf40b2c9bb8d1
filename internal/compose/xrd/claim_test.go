package xrd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"paddock.dev/paddock/internal/manifest"
)

func TestClaimAndCompositeShareOnlyTheirOwnFields(t *testing.T) {
	objects, err := manifest.Read(strings.NewReader(`
apiVersion: t.dev/v1
kind: App
metadata:
  name: a
  namespace: own
  labels: {team: t, crossplane.io/composite: forged, crossplane.io/claim-namespace: forged}
  annotations: {crossplane.io/external-name: mine}
spec: {size: {min: 1}, writeConnectionSecretToRef: {name: s, namespace: forged}, resourceRefs: [name: forged], claimRef: {name: forged}}
status: {stale: true, conditions: [type: Own]}
---
apiVersion: t.dev/v1
kind: XApp
metadata: {annotations: {crossplane.io/external-name: theirs}}
spec: {size: {min: 2, max: 3}, compositionRef: {name: c}}
status: {url: u, conditions: [type: Theirs]}
---
apiVersion: t.dev/v1
kind: XApp
metadata:
  name: x
  labels: {team: t, crossplane.io/claim-name: a, crossplane.io/claim-namespace: own}
  annotations: {crossplane.io/external-name: theirs}
spec: {size: {min: 1}, claimRef: {apiVersion: t.dev/v1, kind: App, namespace: own, name: a}}
`))
	if err != nil {
		t.Fatal(err)
	}
	claim, existing, want := objects[0], objects[1], objects[2]
	if diff := cmp.Diff(want, CompositeFor(claim, existing, existing.GroupVersionKind(), "x")); diff != "" {
		t.Errorf("the composite (-want +got):\n%s", diff)
	}

	want = claim.DeepCopy()
	want.SetAnnotations(existing.GetAnnotations())
	want.Object["spec"].(map[string]any)["size"] = map[string]any{"min": int64(1), "max": int64(3)}
	want.Object["status"] = map[string]any{"url": "u", "conditions": []any{map[string]any{"type": "Own"}}}
	if diff := cmp.Diff(want, Reflect(claim, existing)); diff != "" {
		t.Errorf("the claim (-want +got):\n%s", diff)
	}

	before := Guess(objects[2])
	patched := before.Clone()
	patched.SetLabels(nil)
	patched.Object["spec"] = map[string]any{"size": map[string]any{}}
	patched.Restore(before)
	if diff := cmp.Diff(before, patched); diff != "" {
		t.Errorf("the composite after patches that remove the claim's keys (-want +got):\n%s", diff)
	}
}
