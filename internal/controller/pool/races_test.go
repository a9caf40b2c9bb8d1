package pool

import (
	"fmt"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/testenv/fakeapi"
)

func start(sim *fakeapi.Sim) {
	sim.Start(&reconciler{client: sim.Client(), live: sim.Live(), now: sim.Now}, func(obj client.Object) []reconcile.Request {
		if sb, ok := obj.(*agentsv1.Sandbox); ok && isClaimed(sb) {
			return nil
		}
		return []reconcile.Request{{Name: "p"}}
	})
}

func isClaimed(sb *agentsv1.Sandbox) bool { return sb.OwnerReferences[0].Kind == "SandboxClaim" }

func storedMembers(sim *fakeapi.Sim) (stored members) {
	for _, sb := range fakeapi.All[*agentsv1.Sandbox](sim) {
		if !isClaimed(sb) {
			stored = append(stored, sb)
		}
	}
	return stored
}

func TestNeverOvershootsOrDeletesTheClaimed(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			sim := fakeapi.New(seed)
			size := 1 + sim.IntN(5)
			sim.Check = func(c fakeapi.Change) {
				if sb, ok := c.Old.(*agentsv1.Sandbox); ok && c.New == nil && isClaimed(sb) {
					t.Fatalf("deleted %s, which is claimed", sb.Name)
				}
				if _, ok := c.New.(*agentsv1.Sandbox); ok && len(fakeapi.All[*networkingv1.NetworkPolicy](sim)) == 0 {
					t.Fatal("a Sandbox exists before its NetworkPolicy")
				}
				if n := len(storedMembers(sim)); n > size {
					t.Fatalf("%d members in a pool of %d", n, size)
				}
			}
			sim.Put(testTemplate())
			sim.Put(testPool(int32(size), recreate))
			start(sim)

			sim.Faulty, sim.Meanwhile = true, func() { disturb(sim); sim.Step() }
			for range 200 {
				disturb(sim)
				if sim.Step(); sim.IntN(50) == 0 {
					sim.LandLateWrites()
					start(sim)
				}
			}
			if err := sim.Settle(2 * time.Second); err != nil {
				t.Fatal(err)
			}
			stored := storedMembers(sim)
			if status := fakeapi.All[*extv1.SandboxWarmPool](sim)[0].Status; len(stored) != size || int(status.Replicas) != size {
				t.Errorf("ends with %d members and reports %d, want %d", len(stored), status.Replicas, size)
			}
			for _, sb := range stored {
				if template.StaleFor(fakeapi.All[*extv1.SandboxTemplate](sim)[0])(sb) {
					t.Errorf("ends with %s, which is stale", sb.Name)
				}
			}
		})
	}
}

// disturb may start, end, claim or delete a member, or edit the template.
func disturb(sim *fakeapi.Sim) {
	stored := storedMembers(sim)
	if len(stored) == 0 {
		return
	}
	switch sb := stored[sim.IntN(len(stored))]; sim.IntN(20) {
	case 0, 1:
		ready(sb)
		sim.Put(sb)
	case 2:
		sb.Status.Conditions = nil
		finished(sb)
		sim.Put(sb)
	case 3:
		sb.OwnerReferences[0].Kind, sb.OwnerReferences[0].UID = "SandboxClaim", "claim"
		sim.Put(sb)
	case 4:
		sim.Remove(sb)
	case 5:
		edited := fakeapi.All[*extv1.SandboxTemplate](sim)[0]
		edited.Spec.PodTemplate.Spec.Containers[0].Image += "+"
		sim.Put(edited)
	}
}

func TestDoesNotChurn(t *testing.T) {
	for name, tc := range map[string]struct {
		fate trait
		most int
	}{
		"unschedulable": {unschedulable, 3},
		// The first three, then three at once, after each of six doublings, and every five minutes.
		"failing at once": {finished, 3 * (1 + 1 + 6 + 11)},
	} {
		t.Run(name, func(t *testing.T) {
			sim, created := fakeapi.New(1), 0
			sim.Check = func(c fakeapi.Change) {
				if sb, ok := c.New.(*agentsv1.Sandbox); ok && c.Old == nil {
					created++
					sb = sb.DeepCopy()
					tc.fate(sb)
					sim.Put(sb)
				}
			}
			sim.Put(testTemplate())
			sim.Put(testPool(3, onReplenish))
			start(sim)
			if err := sim.Settle(time.Hour); err != nil {
				t.Fatal(err)
			}
			if created > tc.most || created < tc.most-3 {
				t.Errorf("created %d members in an hour, want %d or just under", created, tc.most)
			}
		})
	}
}
