package apps

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations are those of Sealos, so that either can start what the other paused.
const (
	pauseAnnotation = "deploy.cloud.sealos.io/pause"
	minAnnotation   = "deploy.cloud.sealos.io/minReplicas"
	maxAnnotation   = "deploy.cloud.sealos.io/maxReplicas"
)

// mark is the content of pauseAnnotation: what is restored when a paused workload is started.
type mark struct {
	// Target and Value are an autoscaler's resource and its utilisation. Sealos writes only these
	// and perhaps Spec, so they count only where Replicas is nil.
	Target string                                     `json:"target"`
	Value  string                                     `json:"value"`
	Spec   *autoscalingv2.HorizontalPodAutoscalerSpec `json:"spec,omitempty"`

	Replicas    *int32       `json:"replicas,omitempty"`
	Autoscalers []autoscaler `json:"autoscalers,omitempty"`
}

// autoscaler is a saved HorizontalPodAutoscaler. Its UID and version are those that may be deleted.
type autoscaler struct {
	Metadata metav1.ObjectMeta                         `json:"metadata"`
	Spec     autoscalingv2.HorizontalPodAutoscalerSpec `json:"spec"`
}

// readMark returns what starting a marked workload restores. Its Replicas is set.
func readMark(w Workload) (mark, error) {
	annotations := w.Object.GetAnnotations()
	var m mark
	if err := json.Unmarshal([]byte(annotations[pauseAnnotation]), &m); err != nil {
		return m, apierrors.NewBadRequest(fmt.Sprintf("the annotation %s is invalid: fix or remove it: %v", pauseAnnotation, err))
	}
	if m.Replicas == nil {
		m.Replicas = new(count(annotations[minAnnotation], 1))
		m.Autoscalers = impliedAutoscalers(w, m)
	}
	// Something else has scaled the workload up since, and the newer count wins.
	if *w.Replicas > 0 {
		m.Replicas = new(*w.Replicas)
	}
	// Whoever can edit the mark must not be able to target another workload with the permissions of whoever starts the app.
	for i := range m.Autoscalers {
		if spec := &m.Autoscalers[i].Spec; !targets(spec.ScaleTargetRef, w.Kind, w.Object.GetName()) {
			spec.ScaleTargetRef = w.reference()
		}
	}
	return m, nil
}

// impliedAutoscalers returns the autoscaler, if any, that a mark by Sealos stands for.
func impliedAutoscalers(w Workload, m mark) []autoscaler {
	name := metav1.ObjectMeta{Name: w.Object.GetName()}
	if m.Spec != nil {
		return []autoscaler{{name, *m.Spec}}
	}
	utilisation := count(m.Value, 0)
	if m.Target == "" || utilisation == 0 {
		return nil
	}
	return []autoscaler{{name, autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: w.reference(),
		MinReplicas:    new(*m.Replicas),
		MaxReplicas:    max(*m.Replicas, count(w.Object.GetAnnotations()[maxAnnotation], 2)),
		Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceName(m.Target),
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &utilisation},
		}}},
	}}}
}

func count(text string, fallback int32) int32 {
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && n > 0 {
		return int32(n)
	}
	return fallback
}

// markFor returns the mark that a workload needs before it is scaled to zero and its live
// autoscalers are deleted. It loses nothing that an earlier mark has saved.
func markFor(w Workload, live []autoscalingv2.HorizontalPodAutoscaler) (text string, err error) {
	if w.Paused() && len(live) == 0 {
		return w.Object.GetAnnotations()[pauseAnnotation], nil
	}
	m := mark{Replicas: new(*w.Replicas)}
	if w.marked() {
		if m, err = readMark(w); err != nil {
			return "", err
		}
	}
	saved := map[string]autoscaler{}
	for _, a := range m.Autoscalers {
		saved[a.Metadata.Name] = a
	}
	for _, h := range live {
		saved[h.Name] = autoscaler{Spec: h.Spec, Metadata: metav1.ObjectMeta{
			Name: h.Name, UID: h.UID, ResourceVersion: h.ResourceVersion,
			Labels: h.Labels, Annotations: h.Annotations, OwnerReferences: h.OwnerReferences,
		}}
	}
	m = mark{Replicas: m.Replicas}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		m.Autoscalers = append(m.Autoscalers, saved[name])
		for _, metric := range saved[name].Spec.Metrics {
			if r := metric.Resource; m.Target == "" && r != nil && r.Target.AverageUtilization != nil {
				m.Target, m.Value = string(r.Name), strconv.Itoa(int(*r.Target.AverageUtilization))
			}
		}
	}
	encoded, err := json.Marshal(m)
	return string(encoded), err
}
