package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/telemetry"
)

// values returns each series that is not zero, by its name and the values of its labels. A histogram gives its sum.
func values(t *testing.T, collectors ...prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "paddock_")
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			if value := m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum(); value != 0 {
				all[name] = value
			}
		}
	}
	return all
}

type write func(*agentsv1.Sandbox)

func together(writes ...write) write {
	return func(sb *agentsv1.Sandbox) {
		for _, w := range writes {
			w(sb)
		}
	}
}

func holds(kind agentsv1.ConditionType, reason string) write {
	return func(sb *agentsv1.Sandbox) {
		meta.SetStatusCondition(&sb.Status.Conditions, metav1.Condition{Type: kind.String(), Status: metav1.ConditionTrue, Reason: reason, ObservedGeneration: sb.Generation})
	}
}

func mode(mode agentsv1.SandboxOperatingMode) write {
	return func(sb *agentsv1.Sandbox) { sb.Spec.OperatingMode, sb.Generation = mode, sb.Generation+1 }
}

func TestVerbsOfASandbox(t *testing.T) {
	annotate := func(key, value string) write {
		return func(sb *agentsv1.Sandbox) { metav1.SetMetaDataAnnotation(&sb.ObjectMeta, key, value) }
	}
	operation := func(kind agentsv1.OperationType, result agentsv1.OperationResult, reason string) write {
		return func(sb *agentsv1.Sandbox) {
			sb.Status.LastOperation = &agentsv1.Operation{Type: kind, Result: result, Reason: reason}
		}
	}
	begun := func(kind agentsv1.OperationType) write { return operation(kind, agentsv1.OperationInProgress, "") }
	done := func(kind agentsv1.OperationType) write { return operation(kind, agentsv1.OperationSucceeded, "") }
	failed := func(kind agentsv1.OperationType, reason string) write {
		return operation(kind, agentsv1.OperationFailed, reason)
	}
	var (
		nothing        = together()
		ready, resumed = done(agentsv1.OperationStart), done(agentsv1.OperationResume)
		saving, saved  = annotate(paddockv1.PendingSnapshotAnnotation, "memory"), annotate(paddockv1.PendingSnapshotAnnotation, "")
		suspend, start = mode(agentsv1.SandboxOperatingModeSuspended), mode(agentsv1.SandboxOperatingModeRunning)
		pause, pausing = together(suspend, saving), begun(agentsv1.OperationPause)
		move, moving   = together(saving, annotate(paddockv1.MoveAnnotation, "*")), begun(agentsv1.OperationMove)
		stopped        = holds(agentsv1.SandboxConditionSuspended, "")
		member         = func(sb *agentsv1.Sandbox) { sb.Labels = map[string]string{agentsv1.SandboxWarmPoolLabel: "x"} }
	)
	type series = map[string]float64
	const created = "verb_duration_seconds create"
	// Each write comes a second after the last. nil deletes the Sandbox.
	for name, test := range map[string]struct {
		writes []write
		want   series
	}{
		"create":                {[]write{nothing, begun(agentsv1.OperationStart), ready, nothing}, series{created: 2}},
		"create with no image":  {[]write{nothing, failed(agentsv1.OperationStart, "ErrImagePull"), ready}, series{"verb_errors_total ErrImagePull create": 1}},
		"create that is undone": {[]write{nothing, nil}, series{"verb_errors_total Cancelled create": 1}},
		"a pool's member":       {[]write{member, ready}, series{"verb_duration_seconds refill": 1}},
		"a fork's child":        {[]write{annotate(paddockv1.ForkedFromAnnotation, "f"), ready}, series{}},
		"pause and resume": {
			[]write{nothing, ready, pause, pausing, done(agentsv1.OperationPause), nothing, start, nothing, nothing, resumed, saved},
			series{created: 1, "verb_duration_seconds pause": 2, "verb_duration_seconds resume": 3},
		},
		"a pause that fails is no resume": {
			[]write{nothing, ready, pause, failed(agentsv1.OperationPause, "CaptureFailed"), together(start, saved), nothing},
			series{created: 1, "verb_errors_total CaptureFailed pause": 1},
		},
		"a resume overtakes a pause": {
			[]write{nothing, ready, pause, pausing, start, resumed}, series{created: 1, "verb_errors_total Cancelled pause": 1, "verb_duration_seconds resume": 1},
		},
		"a suspension is no pause": {[]write{nothing, ready, suspend, stopped, start, resumed}, series{created: 1, "verb_duration_seconds resume": 1}},
		"move":                     {[]write{nothing, ready, move, moving, done(agentsv1.OperationMove), saved}, series{created: 1, "verb_duration_seconds move": 2}},
		"a move that turns back": {
			[]write{nothing, ready, move, moving, failed(agentsv1.OperationMove, "Unschedulable"), saved},
			series{created: 1, "verb_errors_total Unschedulable move": 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var now time.Time
			w := newWatcher(func() time.Time { return now }, func(*agentsv1.Sandbox) *corev1.Pod { return nil })
			var before *agentsv1.Sandbox
			sb := &agentsv1.Sandbox{UID: "sandbox"}
			for _, write := range test.writes {
				if now = now.Add(time.Second); write == nil {
					w.sandboxGone(sb)
					break
				}
				sb = sb.DeepCopy()
				write(sb)
				w.sandboxChanged(before, sb)
				before = sb
			}
			if diff := cmp.Diff(test.want, values(t, w.durations, w.failures)); diff != "" {
				t.Error(diff)
			}
			if len(w.underway) > 0 {
				t.Errorf("still remembers %v", w.underway)
			}
		})
	}
}

func TestSnapshotsAreCountedOnceAndOnEachNode(t *testing.T) {
	snapshot := func(purpose paddockv1.SnapshotPurpose, bytes int64, copies ...string) paddockv1.SandboxSnapshot {
		return paddockv1.SandboxSnapshot{
			Spec: paddockv1.SandboxSnapshotSpec{Purpose: purpose},
			Status: paddockv1.SandboxSnapshotStatus{
				SizeBytes: bytes, Copies: copies, Conditions: []metav1.Condition{{Type: paddockv1.SnapshotConditionReady, Status: metav1.ConditionTrue}},
			},
		}
	}
	got := values(t, telemetry.AtScrape(func(g *telemetry.Gauges) error {
		countSnapshots(g, []paddockv1.SandboxSnapshot{snapshot(paddockv1.PurposeNamed, 100, "a", "b", "gone"), snapshot(paddockv1.PurposePause, 5, "a")},
			[]corev1.Node{{Name: "a"}, {Name: "b"}})
		return nil
	}))
	if diff := cmp.Diff(map[string]float64{
		"snapshots Named Ready": 1, "snapshots Pause Ready": 1, "snapshot_bytes Named": 100, "snapshot_bytes Pause": 5,
		"node_snapshot_bytes a": 105, "node_snapshot_bytes b": 100,
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheYoungestPoolsShareASeries(t *testing.T) {
	pools := make([]extv1.SandboxWarmPool, maxPools+7)
	for i := range pools {
		pools[i] = extv1.SandboxWarmPool{Namespace: "team", Name: fmt.Sprint(i), CreationTimestamp: metav1.Unix(int64(-i), 0)}
	}
	got := values(t, telemetry.AtScrape(func(g *telemetry.Gauges) error {
		countPools(g, pools)
		return nil
	}))
	const desired = "pool_desired_sandboxes"
	if len(got) != maxPools+1 || got[desired+"  "] != 7 || got[desired+" team 6"] != 0 || got[desired+" team 7"] != 1 {
		t.Errorf("got %d series: %v", len(got), got)
	}
}
