package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
)

// cell is a value and the heading of its column.
type cell struct {
	heading, value string
}

// table prints objects of one kind, a row each.
type table struct {
	now                          time.Time
	wide, namespaces, noHeadings bool
	// layers has counted every snapshot of the namespaces in the table, listed or not.
	layers paddockv1.LayerCounts

	rows [][]cell
	// warnings has an entry for each row, and is a last column unless all are empty.
	warnings []string
}

func (t *table) add(obj client.Object) {
	var row, usual, wide []cell
	var warning string
	switch obj := obj.(type) {
	case *agentsv1.Sandbox:
		usual, wide = sandboxCells(obj, t.now)
		warning = t.warningOf(obj)
	case *paddockv1.SandboxSnapshot:
		usual, wide = snapshotCells(obj, t.layers)
	}
	if t.namespaces {
		row = append(row, cell{"NAMESPACE", obj.GetNamespace()})
	}
	row = append(row, cell{"NAME", obj.GetName()})
	row = append(row, usual...)
	row = append(row, cell{"AGE", duration.HumanDuration(t.now.Sub(obj.GetCreationTimestamp().Time))})
	if t.wide {
		row = append(row, wide...)
	}
	t.rows, t.warnings = append(t.rows, row), append(t.warnings, warning)
}

func (t *table) warningOf(sb *agentsv1.Sandbox) string {
	var short, full []string
	if loss := sb.Loss(); loss != nil {
		summary := loss.Summary()
		if loss.Recovery == nil {
			summary += " " + duration.HumanDuration(t.now.Sub(loss.At)) + " ago"
		}
		short = append(short, summary)
		full = append(full, loss.String())
	}
	if missing := sb.MissingPolicy(); missing != "" {
		short, full = append(short, "network policy missing"), append(full, missing)
	}
	if t.wide {
		return strings.Join(full, "; ")
	}
	return strings.Join(short, "; ")
}

func (t *table) print(w io.Writer) error {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	warns := cmp.Or(t.warnings...) != ""
	for i, row := range t.rows {
		if warns {
			row = append(row, cell{"WARNING", t.warnings[i]})
		}
		var headings, values []string
		for _, c := range row {
			headings, values = append(headings, c.heading), append(values, cmp.Or(oneLine(c.value), "-"))
		}
		if i == 0 && !t.noHeadings {
			fmt.Fprintln(columns, strings.Join(headings, "\t"))
		}
		fmt.Fprintln(columns, strings.Join(values, "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func sandboxCells(sb *agentsv1.Sandbox, now time.Time) (usual, wide []cell) {
	s, reason := sb.Phase(), sb.Status.Message
	var owner string
	if ref := metav1.GetControllerOf(sb); ref != nil {
		owner = strings.ToLower(ref.Kind) + "/" + ref.Name
	}
	usual = []cell{
		{"STATE", string(s)},
		{"LEASE", leaseLeft(paddock.EndOf(sb, now), now)},
		{"PARENT", ptr.Deref(sb.Status.Origin, agentsv1.Origin{}).Sandbox},
	}
	wide = []cell{
		{"IP", strings.Join(sb.Status.PodIPs, ",")},
		{"NODE", sb.Status.NodeName},
		{"IMAGE", imagesOf(sb.Spec.PodTemplate.Spec)},
		{"OWNER", owner},
		{"REASON", reason},
	}
	return usual, wide
}

func snapshotCells(snap *paddockv1.SandboxSnapshot, layers paddockv1.LayerCounts) (usual, wide []cell) {
	s, reason := snap.Phase()
	var node, own, shared string
	if snap.Spec.Source != nil {
		node = snap.Spec.Source.NodeName
	}
	if snap.Status.SizeBytes > 0 {
		bytes := layers.SharedBytes(snap)
		own, shared = units.BytesSize(float64(snap.Status.SizeBytes-bytes)), units.BytesSize(float64(bytes))
	}
	usual = []cell{
		{"STATE", string(s)},
		{"SANDBOX", snap.Spec.SandboxName},
		{"PURPOSE", string(snap.Spec.Purpose)},
		{"OWN", own},
		{"SHARED", shared},
	}
	return usual, []cell{{"NODE", node}, {"REASON", reason}}
}

// leaseLeft says how long a sandbox has to live. It is empty if there is no limit.
func leaseLeft(end *metav1.Time, now time.Time) string {
	switch {
	case end == nil:
		return ""
	case !end.After(now):
		return "ended"
	}
	return duration.HumanDuration(end.Sub(now))
}

// show prints objects in the chosen format, or else a row of each one's cells.
func (p *program) show(out *output, objs []client.Object, ifNone string, cells func(i int) []cell) error {
	if !out.forPeople() {
		return out.printList(p.Out, objs)
	}
	if len(objs) == 0 {
		fmt.Fprintln(p.ErrOut, ifNone)
	}
	var t table
	for i, obj := range objs {
		t.rows = append(t.rows, append(cells(i), cell{"AGE", duration.HumanDuration(time.Since(obj.GetCreationTimestamp().Time))}))
	}
	return t.print(p.Out)
}

func imagesOf(pod corev1.PodSpec) string {
	var images []string
	for _, container := range pod.Containers {
		images = append(images, container.Image)
	}
	return strings.Join(images, ",")
}
