package kube

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

func TestEventsGoByUID(t *testing.T) {
	var got []string
	note := func(format string, args ...any) { got = append(got, fmt.Sprintf(format, args...)) }
	events := Events[*corev1.Pod]{
		Added:   func(pod *corev1.Pod, late bool) { note("added %s, late %t", pod.UID, late) },
		Changed: func(_, pod *corev1.Pod) { note("changed %s", pod.UID) },
		Gone:    func(pod *corev1.Pod) { note("gone %s", pod.UID) },
	}
	first, namesake := &corev1.Pod{Name: "p", UID: "1"}, &corev1.Pod{Name: "p", UID: "2"}
	events.OnAdd(first, false)
	events.OnUpdate(first, first)
	events.OnUpdate(first, namesake)
	events.OnDelete(cache.DeletedFinalStateUnknown{Obj: namesake})
	want := []string{"added 1, late false", "changed 1", "gone 1", "added 2, late true", "gone 2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
