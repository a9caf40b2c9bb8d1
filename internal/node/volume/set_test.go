package volume

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"paddock.dev/paddock/internal/testenv"
)

func TestFilesFollowTheirSources(t *testing.T) {
	n, dir := newNode(t), t.TempDir()
	config := &corev1.ConfigMap{ObjectMeta: n.Meta("c"), Data: map[string]string{"a": "1"}, BinaryData: map[string][]byte{"b": []byte("2")}}
	n.must(n.Client.Create(t.Context(), config))
	pod := n.createPod(`{volumes: [
		{name: all, configMap: {name: c}},
		{name: some, configMap: {name: c, defaultMode: 0400, optional: true, items: [{key: a, path: x/y}, {key: b, path: z/z, mode: 0755}]}},
		{name: late, secret: {secretName: s, optional: true}},
		{name: down, downwardAPI: {items: [
			{path: labels, fieldRef: {fieldPath: metadata.labels}},
			{path: cpu, resourceFieldRef: {containerName: main, resource: limits.cpu}}]}}]}`)
	n.refusals.Store(3)
	set := n.prepare(pod, dir)
	want := map[string]string{
		"all": "755 0:0", "all/a": "644 0:0 1", "all/b": "644 0:0 2",
		"some": "755 0:0", "some/x": "755 0:0", "some/x/y": "400 0:0 1", "some/z": "755 0:0", "some/z/z": "755 0:0 2",
		"late": "755 0:0", "down": "755 0:0", "down/labels": `644 0:0 a="1"`, "down/cpu": "644 0:0 4",
	}
	n.must(holds(dir, want))
	settles := func() { t.Helper(); testenv.Eventually(t, func() error { return holds(dir, want) }) }

	config.Data["a"], config.BinaryData = "new", nil
	n.must(n.Client.Update(t.Context(), config))
	want["all/a"], want["some/x/y"] = "644 0:0 new", "400 0:0 new"
	for _, gone := range []string{"all/b", "some/z", "some/z/z"} {
		delete(want, gone)
	}
	settles()

	late := &corev1.Secret{ObjectMeta: n.Meta("s"), StringData: map[string]string{"k": "v"}}
	n.must(n.Client.Create(t.Context(), late))
	want["late/k"] = "644 0:0 v"
	settles()

	pod.Labels["a"], want["down/labels"] = "2", `644 0:0 a="2"`
	set.Update(pod)
	settles()

	// A deleted object empties an optional volume and leaves a required one as it was.
	n.must(n.Client.Delete(t.Context(), config))
	delete(want, "some/x")
	delete(want, "some/x/y")
	settles()
}

func TestPodsShareAWatchAndARestartKeepsFiles(t *testing.T) {
	n, dir := newNode(t), t.TempDir()
	config := &corev1.ConfigMap{ObjectMeta: n.Meta("c"), Data: map[string]string{"a": "1"}}
	n.must(n.Client.Create(t.Context(), config))
	const spec = `{volumes: [{name: v, configMap: {name: c}}]}`
	pod := n.createPod(spec)
	first, second := n.prepare(pod, dir), n.prepare(n.createPod(spec), t.TempDir())
	before, err := os.Stat(filepath.Join(dir, "v/a"))
	n.must(errors.Join(err, first.Close()))
	again := n.prepare(pod, dir)
	if after, err := os.Stat(filepath.Join(dir, "v/a")); err != nil || !os.SameFile(before, after) || n.gets.Load() != 1 {
		t.Errorf("the file was replaced, or the object read %d times: %v", n.gets.Load(), err)
	}

	n.must(again.Close())
	config.Data["a"] = "2"
	n.must(n.Client.Update(t.Context(), config))
	testenv.Eventually(t, func() error {
		return holds(n.source(second, corev1.VolumeMount{Name: "v"}), map[string]string{"a": "644 0:0 2"})
	})
	n.must(second.Close())
	if open := n.manager.watches.open; len(open) > 0 {
		t.Errorf("still watching %v", open)
	}
}

func TestTokenIsBoundPrivateAndRenewed(t *testing.T) {
	n, dir := newNode(t), t.TempDir()
	pod := n.createPod(`{securityContext: {runAsUser: 5, fsGroup: 6}, volumes: [
		{name: v, projected: {sources: [serviceAccountToken: {path: token, audience: me, expirationSeconds: 1000}]}}]}`)
	n.prepare(pod, dir)
	read := func() string {
		token, err := os.ReadFile(filepath.Join(dir, "v/token"))
		n.must(err)
		return string(token)
	}
	first := read()
	n.must(holds(dir, map[string]string{"v": "2755 0:6", "v/token": "640 5:6 " + first}))
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: first, Audiences: []string{"me"}}}
	n.must(n.Client.Create(t.Context(), review))
	if !slices.Contains(review.Status.User.Extra["authentication.kubernetes.io/pod-uid"], string(pod.UID)) {
		t.Errorf("review = %+v", review.Status)
	}

	testenv.Eventually(t, func() error {
		if !n.clock.HasWaiters() {
			return errors.New("no renewal is planned")
		}
		return nil
	})
	n.clock.Step(800 * time.Second)
	testenv.Eventually(t, func() error {
		if read() == first {
			return errors.New("the token is the same")
		}
		return nil
	})
}

func TestPrepareNamesWhatIsMissing(t *testing.T) {
	n := newNode(t)
	n.must(n.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: n.Meta("c")}))
	for source, want := range map[string]string{
		`secret: {secretName: s}`:                          `volume "v": Secret "s" not found`,
		`configMap: {name: c, items: [{key: k, path: p}]}`: `volume "v": ConfigMap "c" has no key "k"`,
		`persistentVolumeClaim: {claimName: p}`:            `volume "v": reading claim "p"`,
		`hostPath: {path: /data}`:                          `volume "v": its source is not supported`,
	} {
		_, err := n.manager.Prepare(t.Context(), n.createPod(`{volumes: [{name: v, `+source+`}]}`), t.TempDir())
		if err == nil || !strings.HasPrefix(err.Error(), want) || len(n.manager.watches.open) > 0 {
			t.Errorf("error = %v, want %q; watching %v", err, want, n.manager.watches.open)
		}
	}
}

func TestMount(t *testing.T) {
	dir := t.TempDir()
	pod := podWith(t, `{volumes: [{name: e, emptyDir: {medium: Memory}}, {name: d, downwardAPI: {items: [{path: a/b, fieldRef: {fieldPath: metadata.name}}]}}]}`)
	set, err := NewManager(nil, nil, t.TempDir()).Prepare(t.Context(), pod, dir) // A nil client shows that nothing is read.
	testenv.Must(t, err)
	defer set.Close()
	for _, tt := range []struct {
		mount corev1.VolumeMount
		want  *Mount
	}{
		{corev1.VolumeMount{Name: "e"}, &Mount{Volume: "e", Source: dir + "/e", EmptyDir: pod.Spec.Volumes[0].EmptyDir}},
		{corev1.VolumeMount{Name: "d"}, &Mount{Volume: "d", Source: dir + "/d", ReadOnly: true}},
		{corev1.VolumeMount{Name: "d", SubPathExpr: "$(A)/b"}, &Mount{Volume: "d", Source: dir + "/d/a/b", ReadOnly: true}},
		{corev1.VolumeMount{Name: "d", SubPath: "absent"}, &Mount{Volume: "d", Source: dir + "/.nothing", ReadOnly: true}},
		{corev1.VolumeMount{Name: "d", SubPathExpr: "$(UP)/e"}, nil},
		{corev1.VolumeMount{Name: "d", SubPathExpr: "$(EMPTY)"}, nil},
		{corev1.VolumeMount{Name: "d", SubPathExpr: "$(UNSET)"}, nil},
		{corev1.VolumeMount{Name: "d", SubPath: "/a"}, nil},
		{corev1.VolumeMount{Name: "e", SubPath: "a"}, nil},
		{corev1.VolumeMount{Name: "absent"}, nil},
	} {
		got, err := set.Mount(tt.mount, []string{"A=a", "UP=..", "EMPTY="})
		if (err != nil) != (tt.want == nil) || err == nil && !cmp.Equal(got, *tt.want) {
			t.Errorf("%+v gave %+v, %v", tt.mount, got, err)
		}
	}
}

func TestSyncDirReachesAnyStateFromAnyOther(t *testing.T) {
	base := t.TempDir()
	dir := filepath.Join(base, "v")
	paths := rapid.MapOf(rapid.StringMatching(`[ab](/[ab]){0,2}`), rapid.StringMatching(`[xy]`))
	rapid.Check(t, func(t *rapid.T) {
		drawn, next, want, clash := paths.Draw(t, "files"), files{}, map[string]string{}, false
		for path, data := range drawn {
			next[path], want[path] = file{data: []byte(data), mode: 0o644, uid: unchanged}, "644 0:0 "+data
			for parent := filepath.Dir(path); parent != "."; parent = filepath.Dir(parent) {
				want[parent], clash = "755 0:0", clash || drawn[parent] != ""
			}
		}
		err := syncDir(dir, filepath.Join(base, stagingFile), next, unchanged)
		if err == nil {
			err = holds(dir, want)
		}
		if (err != nil) != clash {
			t.Fatalf("error = %v", err)
		}
	})
}
