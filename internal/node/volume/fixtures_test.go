package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// node is a Manager on a real API server, with a clock that the test moves.
type node struct {
	*testenv.Env
	*testing.T
	manager *Manager
	clock   *testingclock.FakeClock

	next     http.RoundTripper
	refusals atomic.Int32 // how many more requests get 403, as from a Node authorizer that lags
	gets     atomic.Int32
}

func newNode(t *testing.T) *node {
	n := &node{Env: testenv.New(t), T: t, clock: testingclock.NewFakeClock(time.Now())}
	cfg := rest.CopyConfig(n.Config)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { n.next = next; return n })
	n.manager = NewManager(kubernetes.NewForConfigOrDie(cfg), corev1.ResourceList{"cpu": resource.MustParse("4")}, t.TempDir())
	n.manager.clock = n.clock
	n.must(n.Client.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: n.Meta("default")}))
	return n
}

func (n *node) RoundTrip(r *http.Request) (*http.Response, error) {
	if n.refusals.Add(-1) >= 0 {
		return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
	}
	if r.Method == http.MethodGet && !r.URL.Query().Has("fieldSelector") {
		n.gets.Add(1)
	}
	return n.next.RoundTrip(r)
}

func (n *node) must(err error) {
	n.Helper()
	testenv.Must(n.T, err)
}

func podWith(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		NodeName: "node", ServiceAccountName: "default", AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{Name: "main", Image: "image"}},
	}}
	testenv.Must(t, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	return pod
}

func (n *node) createPod(spec string) *corev1.Pod {
	n.Helper()
	pod := podWith(n.T, spec)
	pod.Namespace, pod.GenerateName, pod.Labels = n.Namespace, "pod-", map[string]string{"a": "1"}
	n.must(n.Client.Create(n.Context(), pod))
	return pod
}

func (n *node) prepare(pod *corev1.Pod, dir string) *Set {
	n.Helper()
	set, err := n.manager.Prepare(n.Context(), pod, dir)
	n.must(err)
	n.Cleanup(func() { n.must(set.Close()) })
	return set
}

func (n *node) source(set *Set, m corev1.VolumeMount) string {
	n.Helper()
	mount, err := set.Mount(m, []string{"POD=box"})
	n.must(err)
	return mount.Source
}

// holds compares everything under dir, each as "MODE UID:GID CONTENTS", with want.
func holds(dir string, want map[string]string) error {
	got := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		var data []byte
		if info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
		}
		st := info.Sys().(*syscall.Stat_t)
		got[path[len(dir)+1:]] = strings.TrimSpace(fmt.Sprintf("%o %d:%d %s", st.Mode&0o7777, st.Uid, st.Gid, data))
		return err
	})
	if diff := cmp.Diff(want, got); diff != "" {
		return errors.Join(err, errors.New(diff))
	}
	return err
}
