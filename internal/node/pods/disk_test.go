package pods

import (
	"context"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/testenv"
)

func TestOnlyTheDiskFreezesAndThawsAPodThatIsBeingDeleted(t *testing.T) {
	w := newWorker(&Node{Dir: t.TempDir()}, &corev1.Pod{UID: "u"})
	ended, end := context.WithCancel(t.Context())
	end() // So no call leaves for the sandbox, and stillness counts those that would.
	r := &run{w: w, sandbox: &gvisor.Sandbox{}, alive: ended, stateDir: t.TempDir()}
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

func TestAFreezeNeedsNoRoomOnTheDisk(t *testing.T) {
	w := newWorker(&Node{Dir: testenv.SmallDisk(t, 64<<10)}, &corev1.Pod{UID: "u"})
	testenv.Must(t, os.Mkdir(w.dir, 0o700))
	if err := os.WriteFile(recordPath(w.dir), make([]byte, 1<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	r := &run{w: w, sandbox: &gvisor.Sandbox{}, alive: ended, stateDir: t.TempDir()}
	if err := r.freezeFor(fullDisk); !errors.Is(err, context.Canceled) {
		t.Errorf("it did not get as far as the sandbox: %v", err)
	}
	if holder, err := r.readFreeze(); holder != fullDisk {
		t.Errorf("the next daemon would find %q: %v", holder, err)
	}
}

func TestAFreezeFromBeforeAnUpgradeIsHonoured(t *testing.T) {
	r := &run{w: newWorker(&Node{Dir: t.TempDir()}, &corev1.Pod{UID: "u"}), frozenBy: "old", stateDir: t.TempDir()}
	want := func(want types.UID) {
		t.Helper()
		if holder, err := r.readFreeze(); holder != want {
			t.Fatalf("frozen by %q, want %q: %v", holder, want, err)
		}
	}
	testenv.Must(t, os.Mkdir(r.w.dir, 0o700))
	testenv.Must(t, os.WriteFile(freezePath(r.w.dir), []byte("old"), 0o600))
	want("old")
	testenv.Must(t, r.freezeFor("new"))
	want("new")
	testenv.Must(t, r.forgetFreeze())
	want("")
}
