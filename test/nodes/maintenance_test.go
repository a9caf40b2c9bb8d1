package nodes

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
)

// allowOneAtATime sets a budget of one node until the test ends.
func (u user) allowOneAtATime() {
	limit := &repairmanv1.MaintenanceLimit{Name: repairmanv1.TypeNode, Spec: repairmanv1.MaintenanceLimitSpec{Limit: 1}}
	u.check(paddock.Client.Create(u.ctx, limit))
	u.Cleanup(func() {
		u.check(paddock.Client.DeleteAllOf(context.Background(), &repairmanv1.MaintenanceRequest{}))
		u.check(paddock.Client.Delete(context.Background(), limit))
	})
}

func (u user) awaitCordon(node *harness.Node, want bool) {
	u.Helper()
	harness.Eventually(u, func() error {
		var n corev1.Node
		if err := paddock.Client.Get(u.ctx, client.ObjectKey{Name: node.Name}, &n); err != nil || n.Spec.Unschedulable != want {
			return fmt.Errorf("%s has unschedulable %t (%w)", node.Name, n.Spec.Unschedulable, err)
		}
		return nil
	})
}

func TestARollThroughEveryNodeLosesNoCall(t *testing.T) {
	u := newUser(t)
	u.allowOneAtATime()

	callers := exec.CommandContext(u.ctx, paddock.Node(), filepath.Join("..", "sdk", "counting.mjs"), "30")
	callers.Env, callers.Stderr = append(paddock.Environ(), "E2B_API_KEY="+u.cli("key", "create", "callers")), t.Output()
	stop, err := callers.StdinPipe()
	u.check(err)
	output, err := callers.StdoutPipe()
	u.check(err)
	u.check(callers.Start())
	defer func() {
		if u.check(stop.Close()); callers.Wait() != nil {
			t.Error("a call failed, or a counter jumped")
		}
	}()
	if !bufio.NewScanner(output).Scan() {
		t.Fatal("the sandboxes did not start")
	}
	var before, after agentsv1.SandboxList
	u.check(paddock.Client.List(u.ctx, &before, client.InNamespace(u.namespace)))

	// The work is to record what still runs on the node.
	roll := paddock.Command(u.ctx, "paddock", "maintain", a.Name, b.Name, other.Name, "--", "sh", "-ec",
		`echo "$PADDOCK_NODE"; kubectl get pods -n "$0" -o name --field-selector "spec.nodeName=$1"`, u.namespace, "{}")
	roll.Stderr = t.Output()
	worked, err := roll.Output()
	if want := fmt.Sprintf("%s\n%s\n%s\n", a.Name, b.Name, other.Name); err != nil || string(worked) != want {
		t.Fatalf("the work printed %q (%v), want %q", worked, err, want)
	}

	u.check(paddock.Client.List(u.ctx, &after, client.InNamespace(u.namespace)))
	if len(before.Items) != 30 || len(after.Items) != 30 {
		t.Fatalf("there were %d sandboxes, and are %d", len(before.Items), len(after.Items))
	}
	for i, sb := range after.Items {
		if sb.Status.PodUID == before.Items[i].Status.PodUID || sb.Status.NodeName == other.Name || !sb.Is(agentsv1.SandboxConditionReady) || sb.Is(agentsv1.SandboxConditionStateLost) {
			t.Errorf("%s should have moved with its memory: %+v", sb.Name, sb.Status)
		}
	}
}

func TestASandboxWithNowhereToGoIsPausedUntilTheWorkSucceeds(t *testing.T) {
	u := newUser(t)
	u.allowOneAtATime()
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	u.cordonAllBut(a)

	touched := filepath.Join(t.TempDir(), "touched")
	result := paddock.Run(t, "", "paddock", "maintain", a.Name, b.Name, "--", "sh", "-c", `echo "$PADDOCK_NODE" >>"$0"; exit 3`, touched)
	if nodes, _ := os.ReadFile(touched); result.Code != 1 || string(nodes) != a.Name+"\n" || !strings.Contains(result.Stderr, "paused "+u.key("c").String()) {
		t.Fatalf("it worked on %q, and ended with %v", nodes, result)
	}
	u.awaitCordon(a, true)
	if !u.sandbox("c").Is(agentsv1.SandboxConditionSuspended) {
		t.Fatal("the sandbox is not paused")
	}

	paddock.CLI(t, "maintain", a.Name, b.Name, "--", "true")
	u.awaitCordon(a, false)
	u.awaitCordon(b, true) // That cordon is the administrator's.
	harness.Eventually(t, func() error {
		_, err := u.verbs.WaitReady(u.ctx, u.key("c"), nil)
		return err
	})
	u.counts(c)
}

func TestKubectlDrainKeepsSandboxes(t *testing.T) {
	u := newUser(t)
	c := u.createCounter("c", a, paddockclient.CreateOptions{})
	u.cordon(a, other)
	paddock.Kubectl(t, "drain", a.Name, "--dry-run=server")
	u.counts(c)
	u.isOn("c", a)

	paddock.Kubectl(t, "drain", a.Name)
	u.isOn("c", b)
	u.counts(c)
}
