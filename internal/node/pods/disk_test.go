package pods

import (
	"context"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/node/gvisor"
)

func TestOnlyTheDiskFreezesAndThawsAPodThatIsBeingDeleted(t *testing.T) {
	w := newWorker(&Node{Dir: t.TempDir()}, &corev1.Pod{UID: "u"})
	if err := os.Mkdir(w.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	ended, end := context.WithCancel(t.Context())
	end() // So no call leaves for the sandbox, and stillness counts those that would.
	r := &run{w: w, sandbox: &gvisor.Sandbox{}, alive: ended}
	want := func(holder types.UID, calls uint64) {
		t.Helper()
		if r.frozenBy != holder || r.stillness.Load() != calls {
			t.Fatalf("frozen by %q after %d calls, want %q after %d", r.frozenBy, r.stillness.Load(), holder, calls)
		}
	}
	w.deleted.fire()

	_ = r.freezeFor("pause")
	want("", 0)
	_ = r.freezeFor(fullDisk)
	want(fullDisk, 1)
	r.thawFor(fullDisk)
	r.thawFor(fullDisk)
	want("", 2)

	r.frozenBy = "pause" // It has been saved, and must not run again.
	r.thawFor("pause")
	r.thawFor(fullDisk)
	want("pause", 2)
}
