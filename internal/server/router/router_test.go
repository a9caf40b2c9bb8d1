package router

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/server/reach"
)

func headers(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
	return h
}

func TestParseTarget(t *testing.T) {
	plain := reach.Ref{Namespace: "default", Name: "a"}
	for _, tc := range []struct {
		header http.Header
		want   target
	}{
		{headers(headerID, "a"), target{ref: plain, port: 8888}},
		{headers(headerID, "a", headerPodIP, "fd00::5", headerTimeout, "1e300"), target{plain, 8888, maxTimeout}},
		{
			headers(headerID, "a.b", headerNamespace, "team", headerUID, "u", headerPort, "65535", headerPodIP, "10.1.2.3", headerTimeout, "1.5"),
			target{reach.Ref{Namespace: "team", Name: "a.b", UID: "u"}, 65535, 1500 * time.Millisecond},
		},
	} {
		if got, err := parseTarget(tc.header); got != tc.want {
			t.Errorf("%v: got %+v, %v, want %+v", tc.header, got, err, tc.want)
		}
	}
}

func TestABadHeaderIsNamed(t *testing.T) {
	for header, values := range map[string][]string{
		headerID:        {"", "a/b", "..", "A", strings.Repeat("a", 254)},
		headerNamespace: {"a.b", "a b"},
		headerPort:      {"0", "-1", "65536", "agent", "80 "},
		headerPodIP:     {"host", "127.0.0.1", "::ffff:127.0.0.1", "::1", "0.0.0.0", "169.254.0.1", "fe80::1", "224.0.0.1"},
		headerTimeout:   {"0", "-1", "NaN", "1s"},
	} {
		for _, value := range values {
			if _, err := parseTarget(headers(headerID, "a", header, value)); err == nil || !strings.HasPrefix(err.Error(), header+" ") {
				t.Errorf("%s: %q: got %v", header, value, err)
			}
		}
	}
}

func TestHeadersThatCross(t *testing.T) {
	in := &http.Request{Header: headers("Authorization", "a", "Cookie", "b", "Impersonate-User", "c", "X-Sandboxd-Token", "d")}
	stripCredentials(in)
	if diff := cmp.Diff(headers("X-Sandboxd-Token", "d"), in.Header); diff != "" {
		t.Error(diff)
	}
	out := headers("Set-Cookie", "a", "Clear-Site-Data", "b", "Access-Control-Allow-Origin", "*", "Cache-Control", "max-age=9", "Etag", "c")
	quarantine(out)
	want := headers("Etag", "c", "Cache-Control", "no-store", "Content-Security-Policy", "sandbox", "X-Content-Type-Options", "nosniff")
	if diff := cmp.Diff(want, out); diff != "" {
		t.Error(diff)
	}
}

func TestMayYetListen(t *testing.T) {
	now := time.Unix(1000, 0)
	for _, tc := range []struct {
		port     int32
		age      time.Duration
		snapshot string
		want     bool
	}{
		{runtimePort, time.Second, "", true},
		{runtimePort, time.Second, "paused", false},
		{runtimePort, startGrace, "", false},
		{runtimePort, -time.Hour, "", false},
		{80, time.Second, "", false},
	} {
		pod := &corev1.Pod{Annotations: map[string]string{paddockv1.SnapshotAnnotation: tc.snapshot}}
		pod.Spec.Containers = []corev1.Container{{Name: "main", Ports: []corev1.ContainerPort{{ContainerPort: tc.port}}}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main"}}
		pod.Status.ContainerStatuses[0].State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-tc.age))}
		if got := mayYetListen(pod, now); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
