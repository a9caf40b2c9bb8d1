package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// measure returns the use of each running Pod, or of those that the query's namespace and pod pick.
// One kernel runs all of a Pod's containers, so the first one is charged with everything.
func (s *server) measure(r *http.Request) stats.Summary {
	namespace, name := r.FormValue("namespace"), r.FormValue("pod")
	summary := stats.Summary{Node: stats.NodeStats{NodeName: s.node}, Pods: []stats.PodStats{}}
	for _, sandbox := range s.pods.Sandboxes() {
		if namespace != "" && namespace != sandbox.Pod.Namespace || name != "" && name != sandbox.Pod.Name {
			continue
		}
		usage, err := sandbox.Usage()
		if err != nil {
			continue // It has just ended.
		}
		pod, now := sandbox.Pod, metav1.Now()
		cpu := &stats.CPUStats{Time: now, UsageCoreNanoSeconds: new(uint64(usage.CPU))}
		memory := &stats.MemoryStats{Time: now, WorkingSetBytes: &usage.MemoryBytes}
		summary.Pods = append(summary.Pods, stats.PodStats{
			PodRef:    stats.PodReference{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)},
			StartTime: pod.CreationTimestamp, CPU: cpu, Memory: memory,
			Containers: []stats.ContainerStats{{Name: pod.Spec.Containers[0].Name, StartTime: pod.CreationTimestamp, CPU: cpu, Memory: memory}},
		})
	}
	return summary
}

func (s *server) summary(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(s.measure(r))
}

// resourceMetrics is what metrics-server scrapes. Names in Kubernetes need no escaping.
func (s *server) resourceMetrics(w http.ResponseWriter, r *http.Request) error {
	pods := s.measure(r).Pods
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	family := func(name, kind string, value func(stats.PodStats) float64) {
		_, _ = fmt.Fprintf(w, "# TYPE %s %s\n", name, kind)
		for _, pod := range pods {
			_, _ = fmt.Fprintf(w, "%s{container=%q,namespace=%q,pod=%q} %g %d\n",
				name, pod.Containers[0].Name, pod.PodRef.Namespace, pod.PodRef.Name, value(pod), pod.CPU.Time.UnixMilli())
		}
	}
	family("container_cpu_usage_seconds_total", "counter", func(p stats.PodStats) float64 {
		return time.Duration(*p.CPU.UsageCoreNanoSeconds).Seconds()
	})
	family("container_memory_working_set_bytes", "gauge", func(p stats.PodStats) float64 { return float64(*p.Memory.WorkingSetBytes) })
	family("container_start_time_seconds", "gauge", func(p stats.PodStats) float64 { return float64(p.StartTime.Unix()) })
	return nil
}
