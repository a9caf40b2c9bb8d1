package engine

import (
	"cmp"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/xrd"
)

// check returns what an object still waits for, or "" if it passes.
type check func(*unstructured.Unstructured) (waiting string, err error)

func (c *compiler) check(spec xpv1.ReadinessCheck, at *field.Path) check {
	var want any
	switch spec.Type {
	case xpv1.ReadinessCheckTypeNone:
		return func(*unstructured.Unstructured) (string, error) { return "", nil }
	case xpv1.ReadinessCheckTypeMatchCondition:
		match := cmp.Or(spec.MatchCondition, &xpv1.MatchCondition{})
		return func(obj *unstructured.Unstructured) (string, error) {
			return awaitCondition(obj, cmp.Or(match.Type, xpv1.TypeReady), cmp.Or(match.Status, "True")), nil
		}
	case xpv1.ReadinessCheckTypeNonEmpty:
	case xpv1.ReadinessCheckTypeMatchString:
		want = spec.MatchString
	case xpv1.ReadinessCheckTypeMatchInteger:
		want = spec.MatchInteger
	case xpv1.ReadinessCheckTypeMatchTrue, xpv1.ReadinessCheckTypeMatchFalse:
		want = spec.Type == xpv1.ReadinessCheckTypeMatchTrue
	default:
		c.fail(at, "unknown type %q", spec.Type)
	}
	path := c.path(spec.FieldPath, at.Child("fieldPath"))
	return func(obj *unstructured.Unstructured) (string, error) {
		switch got, found, err := path.Get(obj.Object); {
		case err != nil:
			return "", fmt.Errorf("%s: %w", at, err)
		case !found:
			return fmt.Sprintf("%s is not set", path), nil
		case want == nil:
			return "", nil
		case reflect.TypeOf(got) != reflect.TypeOf(want):
			return "", fmt.Errorf("%s: %s is not of type %T", at, path, want)
		case got != want:
			return fmt.Sprintf("%s is not %#v", path, want), nil
		}
		return "", nil
	}
}

func (p *pass) checkReadiness(r *Resource, checks []check) (waiting string) {
	switch {
	case r.Observed.GetDeletionTimestamp() != nil:
		return "being deleted"
	case len(checks) == 0:
		return awaitCondition(r.Observed, xpv1.TypeReady, "True")
	}
	for _, check := range checks {
		waiting, err := check(r.Observed)
		if err != nil {
			p.Faults = append(p.Faults, r.wrap(err))
			return err.Error()
		}
		if waiting != "" {
			return waiting
		}
	}
	return ""
}

func awaitCondition(obj *unstructured.Unstructured, kind, status string) (waiting string) {
	switch condition := meta.FindStatusCondition(xrd.Conditions(obj), kind); {
	case condition == nil:
		return fmt.Sprintf("has no %s condition", kind)
	case string(condition.Status) != status:
		return fmt.Sprintf("%s is %s: %s", kind, condition.Status, cmp.Or(condition.Message, condition.Reason, "no reason given"))
	}
	return ""
}

// autoReady accepts objects with a true Ready condition, and built-in kinds that have no readiness check.
func autoReady(p *pass) error {
	for _, r := range p.Resources {
		switch {
		case r.Observed == nil, r.Waiting == "", r.Observed.GetDeletionTimestamp() != nil:
		case awaitCondition(r.Observed, xpv1.TypeReady, "True") == "":
			r.Waiting = ""
		case !r.checked:
			r.Waiting = awaitBuiltIn(r.Observed)
		}
	}
	return nil
}

func awaitBuiltIn(obj *unstructured.Unstructured) (waiting string) {
	get := func(path ...fieldpath.Segment) any {
		value, _, _ := fieldpath.Path(path).Get(obj.Object)
		return value
	}
	unless := func(ready bool, waiting string) string {
		if ready {
			return ""
		}
		return waiting
	}
	rollout := func(wanted any, counts ...string) string {
		count := func(value any) int64 { n, _ := value.(int64); return n }
		done := count(get("status", "observedGeneration")) >= obj.GetGeneration()
		for _, name := range counts {
			done = done && count(get("status", name)) >= count(wanted)
		}
		return unless(done, "its Pods are not all up to date and available")
	}
	replicas := cmp.Or(get("spec", "replicas"), any(int64(1)))
	balanced := unless(!isEmpty(get("status", "loadBalancer", "ingress")), "has no address")

	switch obj.GroupVersionKind().GroupKind().String() {
	case "ConfigMap", "Secret", "ServiceAccount", "Namespace", "ResourceQuota", "LimitRange", "CronJob.batch",
		"NetworkPolicy.networking.k8s.io", "PodDisruptionBudget.policy", "HorizontalPodAutoscaler.autoscaling",
		"Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
		"ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
		"SandboxTemplate.extensions.agents.x-k8s.io":
		return ""
	case "Service":
		return unless(get("spec", "type") != "LoadBalancer", balanced)
	case "Ingress.networking.k8s.io":
		return balanced
	case "PersistentVolumeClaim":
		return unless(get("status", "phase") == "Bound", "is not bound")
	case "Pod":
		return unless(get("status", "phase") == "Succeeded", awaitCondition(obj, xpv1.TypeReady, "True"))
	case "Job.batch":
		return awaitCondition(obj, "Complete", "True")
	case "Deployment.apps", "StatefulSet.apps":
		return rollout(replicas, "updatedReplicas", "availableReplicas")
	case "ReplicaSet.apps":
		return rollout(replicas, "availableReplicas")
	case "DaemonSet.apps":
		return rollout(get("status", "desiredNumberScheduled"), "updatedNumberScheduled", "numberAvailable")
	}
	return awaitCondition(obj, xpv1.TypeReady, "True")
}
