package claim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/testenv/fakeapi"
)

// world is everything around the claim controller: users, the pool, the node and garbage collection.
type world struct {
	*fakeapi.Sim
	t       *testing.T
	pool    *extv1.SandboxWarmPool
	members int
	// posthumous lets a write of a process that has died land after the next one has started.
	posthumous bool
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{Sim: fakeapi.New(seed), t: t, pool: testPool()}
	w.Check = w.check
	w.Put(testTemplate())
	w.Put(w.pool)
	w.restart()
	return w
}

func (w *world) restart() {
	if !w.posthumous {
		w.LandLateWrites()
	}
	r := &reconciler{client: w.Client(), cache: w.Cache(), live: w.Live(), ledger: newLedger(), now: w.Now}
	w.Start(r, func(obj client.Object) []reconcile.Request {
		switch obj.(type) {
		case *extv1.SandboxClaim:
			return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(obj)}}
		case *agentsv1.Sandbox:
			return r.claimsOfSandbox(w.t.Context(), obj)
		}
		return nil
	})
}

func (w *world) sandboxesOf(c *extv1.SandboxClaim) (names []string) {
	for _, sb := range fakeapi.All[*agentsv1.Sandbox](w.Sim) {
		if metav1.IsControlledBy(sb, c) {
			names = append(names, sb.Name)
		}
	}
	return names
}

func (w *world) check(change fakeapi.Change) {
	switch current := change.New.(type) {
	case *agentsv1.Sandbox:
		if change.Old == nil && claimName(current) != "" && len(fakeapi.All[*networkingv1.NetworkPolicy](w.Sim)) == 0 {
			w.t.Fatal("a cold start came before its NetworkPolicy")
		}
		if change.Old != nil && claimName(change.Old) != "" && change.Old.GetOwnerReferences()[0].UID != current.OwnerReferences[0].UID {
			w.t.Fatalf("%s went from claim %s to %s", current.Name, claimName(change.Old), claimName(current))
		}
		for _, c := range fakeapi.All[*extv1.SandboxClaim](w.Sim) {
			if !w.posthumous && metav1.IsControlledBy(current, c) && len(w.sandboxesOf(c)) > 1 {
				w.t.Fatalf("claim %s has %v", c.Name, w.sandboxesOf(c))
			}
		}
	case *extv1.SandboxClaim:
		if old, ok := change.Old.(*extv1.SandboxClaim); ok {
			if was := old.Status.SandboxStatus.Name; was != current.Status.SandboxStatus.Name && was != old.Name && slices.Contains(w.sandboxesOf(old), was) {
				w.t.Fatalf("claim %s no longer names %s, which it still has", old.Name, was)
			}
		}
	}
}

func (w *world) addMember(traits ...trait) {
	w.members++
	sb := member(fmt.Sprint("member-", w.members), traits...)
	sb.OwnerReferences[0].UID = w.pool.UID
	w.Put(sb)
}

func (w *world) disturb() {
	sandboxes, claims := fakeapi.All[*agentsv1.Sandbox](w.Sim), fakeapi.All[*extv1.SandboxClaim](w.Sim)
	name := fmt.Sprint("claim-", w.IntN(6))
	existing := slices.IndexFunc(claims, func(c *extv1.SandboxClaim) bool { return c.Name == name })
	switch n := w.IntN(40); {
	case n < 4 && existing < 0:
		c := testClaim()
		c.Name = name
		w.Put(c)
	case n == 4 && existing >= 0:
		w.Remove(claims[existing])
	case n == 5:
		w.addMember()
	case n == 6:
		w.addMember(ready)
	case n >= 7 && n < 10 && len(sandboxes) > 0:
		sb := sandboxes[w.IntN(len(sandboxes))]
		ready(sb)
		w.Put(sb)
	case n == 10 && len(sandboxes) > 0:
		w.Remove(sandboxes[w.IntN(len(sandboxes))])
	case n == 11:
		w.collectGarbage()
	}
}

func (w *world) collectGarbage() {
	claims := fakeapi.All[*extv1.SandboxClaim](w.Sim)
	for _, sb := range fakeapi.All[*agentsv1.Sandbox](w.Sim) {
		if claimName(sb) != "" && !slices.ContainsFunc(claims, func(c *extv1.SandboxClaim) bool { return metav1.IsControlledBy(sb, c) }) {
			w.Remove(sb)
		}
	}
}

func (w *world) settle(horizon time.Duration) {
	if err := w.Settle(horizon); err != nil {
		w.t.Fatal(err)
	}
}

func TestOneSandboxToOneClaim(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed)
			w.posthumous = seed%3 == 0
			w.Faulty, w.Meanwhile = true, func() {
				for range w.IntN(3) {
					w.disturb()
					w.Step()
				}
			}
			for range 150 {
				w.disturb()
				if w.Step(); w.IntN(40) == 0 {
					w.restart()
				}
			}
			w.LandLateWrites()
			w.collectGarbage()
			w.Check = func(change fakeapi.Change) {
				w.check(change)
				// A cache that still shows a deleted claim may yet give it a Sandbox.
				if change.New != nil {
					w.collectGarbage()
				}
			}
			w.settle(time.Minute)

			for _, c := range fakeapi.All[*extv1.SandboxClaim](w.Sim) {
				named, annotated := c.Status.SandboxStatus.Name, c.Annotations[extv1.AssignedSandboxNameAnnotation]
				if got := w.sandboxesOf(c); !slices.Equal(got, []string{named}) || annotated != named {
					t.Errorf("claim %s has %v, names %q and is annotated %q", c.Name, got, named, annotated)
				}
			}
		})
	}
}

func TestBurstTakesTwoWritesEachAndNoMemberIsContended(t *testing.T) {
	const claims = 20
	w := newWorld(t, 1)
	for i := range claims {
		w.addMember(ready)
		c := testClaim()
		c.Name = fmt.Sprint("claim-", i)
		w.Put(c)
	}
	w.restart()

	// Every pass starts before any has written, and each request counts, whether or not it succeeds.
	requests := 0
	r := &reconciler{client: w.Client(), cache: w.Cache(), live: w.Live(), ledger: newLedger(), now: w.Now}
	waiting := fakeapi.All[*extv1.SandboxClaim](w.Sim)
	next := func() {
		if len(waiting) > 0 {
			key := client.ObjectKeyFromObject(waiting[0])
			waiting = waiting[1:]
			if _, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: key}); err != nil {
				t.Fatal(err)
			}
		}
	}
	w.Meanwhile = func() { requests++; next() }
	next()

	for _, c := range fakeapi.All[*extv1.SandboxClaim](w.Sim) {
		if ok, _ := c.Outcome(); !ok {
			t.Errorf("claim %s is not Ready after one pass: %+v", c.Name, c.Status)
		}
	}
	if requests != 2*claims {
		t.Errorf("%d requests for %d claims, want two each", requests, claims)
	}
}

func TestOneClaimWaitsForEachStartingMember(t *testing.T) {
	w := newWorld(t, 1)
	w.addMember()
	for _, name := range []string{"a", "b"} {
		c := testClaim()
		c.Name = name
		w.Put(c)
	}
	w.restart()
	w.settle(time.Millisecond)
	starting := fakeapi.All[*agentsv1.Sandbox](w.Sim)[0]
	ready(starting)
	w.Put(starting)
	w.settle(time.Millisecond)

	var launches []string
	for _, sb := range fakeapi.All[*agentsv1.Sandbox](w.Sim) {
		if claimName(sb) != "" {
			launches = append(launches, sb.Labels[agentsv1.SandboxLaunchTypeLabel])
		}
	}
	if want := []string{"warm", "cold"}; !slices.Equal(launches, want) {
		t.Errorf("the claims have %v, want %v with no timer run out", launches, want)
	}
}
