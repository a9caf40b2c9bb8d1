package network

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// emptyReader stands for an API server that answers at once, so that only the node's work is timed.
type emptyReader struct{ client.Reader }

func (emptyReader) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

// BenchmarkAttach reports medians beside a number of running Pods, with no policies or with a
// different one for each Pod.
func BenchmarkAttach(b *testing.B) {
	for _, policies := range []bool{false, true} {
		for _, running := range []int{1, 300, 1000} {
			b.Run(fmt.Sprintf("policies=%v/pods=%d", policies, running), func(b *testing.B) { benchmarkAttach(b, policies, running) })
		}
	}
}

func benchmarkAttach(b *testing.B, policies bool, running int) {
	n := openNode(b, newConfig(b, 0))
	n.lister.reader, n.enforcing = emptyReader{}, true
	attach := func(i int) (types.UID, time.Duration) {
		meta := metav1.ObjectMeta{Namespace: "a", Name: fmt.Sprint(i), Labels: map[string]string{"id": fmt.Sprint(i)}}
		meta.UID = types.UID(meta.Name)
		if policies {
			n.observe(nil, &networkingv1.NetworkPolicy{ObjectMeta: meta, Spec: networkingv1.NetworkPolicySpec{
				PodSelector: metav1.LabelSelector{MatchLabels: meta.Labels},
				PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
				Egress:      []networkingv1.NetworkPolicyEgressRule{{Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt(i + 1))}}}},
			}})
		}
		began := time.Now()
		a, err := n.Attach(b.Context(), &corev1.Pod{ObjectMeta: meta})
		took := time.Since(began)
		must(b, err)
		b.Cleanup(func() { a.Close() })
		return meta.UID, took
	}
	for i := range running {
		attach(i)
	}

	var attaches, detaches []time.Duration
	for b.Loop() {
		uid, took := attach(running)
		began := time.Now()
		must(b, n.Detach(uid))
		attaches, detaches = append(attaches, took), append(detaches, time.Since(began))
	}
	for unit, times := range map[string][]time.Duration{"µs/attach": attaches, "µs/detach": detaches} {
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2].Microseconds()), unit)
	}
}
