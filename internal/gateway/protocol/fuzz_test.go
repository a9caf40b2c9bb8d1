package protocol

import (
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FuzzConvert checks that no bytes from a cluster panic, and that a list which Kubernetes can have
// written becomes a reply that a client of proto3 can read.
func FuzzConvert(f *testing.F) {
	seed, _ := (&corev1.PodList{Items: []corev1.Pod{{
		Name: "a\xff", CreationTimestamp: metav1.Unix(1, 0), Labels: map[string]string{"k": "v"},
		Spec: corev1.PodSpec{
			ResourceClaims: []corev1.PodResourceClaim{{ResourceClaimName: new("c")}},
			Containers:     []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}}},
		},
	}}}).Marshal()
	f.Add(seed)
	f.Add(seed[:len(seed)/2])
	reply := Service().Methods().ByName("PodList").Output()
	f.Fuzz(func(t *testing.T, in []byte) {
		_, _ = Encode(reply, Fields{"podList": in})
		var list corev1.PodList
		if list.Unmarshal(in) != nil {
			return
		}
		out, err := Encode(reply, Fields{"podList": &list})
		if err == nil {
			err = proto.Unmarshal(out, dynamicpb.NewMessage(reply))
		}
		if err != nil {
			t.Error(err)
		}
	})
}
