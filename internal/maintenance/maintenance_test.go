package maintenance_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/maintenance"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// TestRequests is one story, since a cluster has one budget. Two sets of controllers run throughout,
// as at a change of leader.
func TestRequests(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	c := env.Client
	env.RunControllers(t, maintenance.Setup)
	env.RunControllers(t, maintenance.Setup)

	ask := func(name string, spec repairmanv1.MaintenanceRequestSpec) {
		testenv.Must(t, c.Create(ctx, &repairmanv1.MaintenanceRequest{Name: name, Spec: spec}))
	}
	// await waits for a state and the reasons of the conditions, and returns the request.
	await := func(name, want string) *repairmanv1.MaintenanceRequest {
		t.Helper()
		r := &repairmanv1.MaintenanceRequest{}
		testenv.Eventually(t, func() error {
			testenv.Must(t, c.Get(ctx, client.ObjectKey{Name: name}, r))
			got := string(r.Spec.State)
			for _, condition := range r.Status.Conditions {
				if condition.Reason != repairmanv1.ReasonApproved {
					got += " " + condition.Reason
				}
			}
			if got != want {
				return fmt.Errorf("%s is %q, want %q", name, got, want)
			}
			return nil
		})
		return r
	}
	set := func(r *repairmanv1.MaintenanceRequest, state repairmanv1.MaintenanceState, opts ...client.UpdateOption) error {
		r.Spec.State = state
		return c.Update(ctx, r, opts...)
	}
	refused := func(cause string, write func() error) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if err := write(); !strings.Contains(fmt.Sprint(err), cause) {
				return fmt.Errorf("got %w, want a refusal with %q", err, cause)
			}
			return nil
		})
	}
	awaitCordon := func(want bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			var node corev1.Node
			if testenv.Must(t, c.Get(ctx, client.ObjectKey{Name: "n0"}, &node)); node.Spec.Unschedulable != want {
				return fmt.Errorf("unschedulable is %t", !want)
			}
			return nil
		})
	}

	// The names are in the opposite order to the ages.
	const nodes = 10
	name := func(i int) string { return fmt.Sprint("r", nodes-1-i) }
	for i := range nodes {
		testenv.Must(t, c.Create(ctx, &corev1.Node{Name: fmt.Sprint("n", i)}))
		ask(name(i), repairmanv1.MaintenanceRequestSpec{Name: fmt.Sprint("n", i)})
	}
	for i := range nodes {
		await(name(i), "Pending NoLimit")
	}
	refused("only Paddock", func() error { return set(await("r0", "Pending NoLimit"), repairmanv1.Approved, client.DryRunAll) })
	refused("only Paddock", func() error {
		return c.Create(ctx, &repairmanv1.MaintenanceRequest{Name: "eager", Spec: repairmanv1.MaintenanceRequestSpec{State: repairmanv1.InProgress}})
	})
	refused("the only type is node", func() error { return c.Create(ctx, &repairmanv1.MaintenanceLimit{Name: "nodes"}) })

	testenv.Must(t, c.Create(ctx, &repairmanv1.MaintenanceLimit{Name: "node", Spec: repairmanv1.MaintenanceLimitSpec{Limit: 20}}))
	for i := range nodes {
		r := await(name(i), "Approved")
		if i+2 < nodes {
			await(name(i+1), "Approved")
			await(name(i+2), "Pending BudgetSpent")
		}
		testenv.Must(t, set(r, repairmanv1.InProgress))
		refused("state goes from", func() error { return set(r.DeepCopy(), repairmanv1.Approved) })
		if i%2 == 0 {
			testenv.Must(t, set(r, repairmanv1.Completed))
		} else {
			testenv.Must(t, c.Delete(ctx, r))
		}
	}

	ask("dead", repairmanv1.MaintenanceRequestSpec{Name: "n1", StartDeadlineSeconds: 1})
	if r := await("dead", "Completed"); r.Annotations[repairmanv1.DeadlineExceededAnnotation] != "startDeadlineSeconds" {
		t.Errorf("its annotations are %v", r.Annotations)
	}

	labels := map[string]string{"app": "db"}
	pod := &corev1.Pod{Namespace: env.Namespace, Name: "db", Labels: labels, Spec: corev1.PodSpec{
		NodeName: "n0", TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{Name: "main", Image: "db"}},
	}}
	testenv.Must(t, c.Create(ctx, pod))
	pod.Status.Phase = corev1.PodRunning
	testenv.Must(t, c.Status().Update(ctx, pod))
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: env.Meta("db"), Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: labels},
	}}
	testenv.Must(t, c.Create(ctx, budget))
	budget.Status.ObservedGeneration, budget.Status.DesiredHealthy = budget.Generation, 1
	testenv.Must(t, c.Status().Update(ctx, budget))
	ask("drain", repairmanv1.MaintenanceRequestSpec{Name: "n0", Drain: true})
	if why := meta.FindStatusCondition(await("drain", "Approved Blocked").Status.Conditions, repairmanv1.ConditionDrained).Message; !strings.Contains(why, "disruption budget") {
		t.Errorf("it is blocked with %q", why)
	}
	awaitCordon(true)
	testenv.Must(t, c.Delete(ctx, budget))
	testenv.Must(t, c.Delete(ctx, await("drain", "Approved Drained")))
	awaitCordon(false)
}
