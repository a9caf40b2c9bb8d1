package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestSharedFilesAreHeldOnce(t *testing.T) {
	copyOf := func(from *files) *files {
		f := &files{manifest: from.manifest, dir: t.TempDir()}
		must(t, from.link(from.dir, f.dir))
		return f
	}
	original := captured(t)
	first := copyOf(original)
	second := copyOf(first)
	must(t, os.RemoveAll(first.dir))
	if other := captured(t); second.identity() != original.identity() || other.identity() == original.identity() {
		t.Errorf("the original is %q, a copy of its copy %q, and another %q", original.identity(), second.identity(), other.identity())
	}
}

// uncommittable captures a sandbox, and leaves a directory where the manifest has to go.
type uncommittable struct{}

func (uncommittable) Release(_, _ types.UID)        {}
func (uncommittable) Retention(types.UID) Retention { return Retention{} }
func (uncommittable) Share(types.UID, string)       {}
func (uncommittable) LayerBytes(types.UID) int64    { return 0 }

func (uncommittable) Capture(_ context.Context, _ Request, dir string) (Contents, time.Time, error) {
	return Contents{}, time.Now(), os.Mkdir(filepath.Join(dir, manifestFile+partialSuffix), 0o700)
}

func TestASnapshotWhoseCommitFailedHoldsNothing(t *testing.T) {
	scheme := runtime.NewScheme()
	must(t, paddock.AddToScheme(scheme))
	history, err := OpenHistory(t.Context(), t.TempDir())
	must(t, err)
	k, err := NewKeeper(Config{Dir: t.TempDir(), History: history, Sources: uncommittable{}, Client: fake.NewClientBuilder().WithScheme(scheme).Build()})
	must(t, err)
	e := &entry{object: &paddock.SandboxSnapshot{Name: "s", UID: "u"}, written: make(chan struct{})}
	e.object.Spec.Source = &paddock.SnapshotSource{}
	k.byUID["u"] = e
	k.take(t.Context(), e, e.object)
	if held := k.Holdings(); e.ready() == nil || len(held) > 0 {
		t.Errorf("the capture gave %v, and holds %v", e.err, held)
	}
}
