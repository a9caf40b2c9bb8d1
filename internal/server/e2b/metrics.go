package e2b

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/reach"
)

// sample is one measurement of a sandbox. Sizes are in bytes.
type sample struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int64     `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       uint64    `json:"memUsed"`
	MemTotal      int64     `json:"memTotal"`
	MemCache      int64     `json:"memCache"`
	DiskUsed      int64     `json:"diskUsed"`
	DiskTotal     int64     `json:"diskTotal"`
}

// metrics keeps no history: it measures once, if the present is within the times asked for.
func (s *Server) metrics(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	// The SDKs round to whole seconds, so their present may be a second off either way.
	now, wanted := time.Now().Unix(), !sb.Suspended()
	for name, within := range map[string]func(int64) bool{
		"start": func(start int64) bool { return start <= now+1 },
		"end":   func(end int64) bool { return end >= now-1 },
	} {
		if text := r.URL.Query().Get(name); text != "" {
			seconds, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return api.Errorf(http.StatusBadRequest, "%s is not a time in Unix seconds", name)
			}
			wanted = wanted && within(seconds)
		}
	}
	samples := []sample{}
	if wanted {
		measured, err := s.measure(r.Context(), sb)
		if err != nil {
			return fmt.Errorf("measuring sandbox %q: %w", sb.Name, err)
		}
		samples = append(samples, measured)
	}
	return api.WriteJSON(w, http.StatusOK, samples)
}

// measure has the use of CPU and memory from the node, and what only the sandbox knows from its agent.
func (s *Server) measure(ctx context.Context, sb *agentsv1.Sandbox) (sample, error) {
	key := client.ObjectKey{Namespace: sb.Namespace, Name: sb.PodName()}
	usage, err := s.nodes.Usage(ctx, sb.Status.NodeName, key)
	if err != nil {
		return sample{}, err
	}
	used, running := usage[key]
	if !running {
		return sample{}, api.Errorf(http.StatusConflict, "it is not running")
	}
	reply, err := s.reach.Agent(reach.RefTo(sb)).Container.Measure(ctx, connect.NewRequest(&agentv1.MeasureRequest{}))
	if err != nil {
		return sample{}, err
	}
	inside, limits := reply.Msg, itemOf(sb)
	cpus := cmp.Or(limits.CPUCount, max(int64(inside.GetCpus()), 1))
	return sample{
		Timestamp: used.Time.UTC(), TimestampUnix: used.Time.Unix(),
		CPUCount: cpus, CPUUsedPct: 100 * used.Cores / float64(cpus),
		MemUsed: used.MemoryBytes, MemTotal: cmp.Or(limits.MemoryMB<<20, inside.GetMemoryBytes()), MemCache: inside.GetCacheBytes(),
		DiskUsed: inside.GetDiskUsedBytes(), DiskTotal: inside.GetDiskBytes(),
	}, nil
}
