package build

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// objectPrefix and a build's ID name its ConfigMap, Sandbox, SandboxSnapshot and Secret.
	objectPrefix    = "e2b-build-"
	stateAnnotation = "paddock.dev/e2b-build-state"
	logKey          = "log"
)

// phase is a build's status, in the SDK's words.
type phase string

const (
	waiting  phase = "waiting"
	building phase = "building"
	ready    phase = "ready"
	failed   phase = "error"
)

// state is all that is stored of a build, but for its log.
type state struct {
	Phase phase `json:"phase"`
	// Updated is the time of the last write. A running build keeps it fresh.
	Updated  time.Time `json:"updated"`
	Tags     []string  `json:"tags"`
	CPUCount int64     `json:"cpuCount,omitempty"`
	MemoryMB int64     `json:"memoryMB,omitempty"`
	Reason   *reason   `json:"reason,omitempty"`
	// Tidied says that the build's sandboxes are gone, and Freed that its snapshot is.
	Tidied bool `json:"tidied,omitempty"`
	Freed  bool `json:"freed,omitempty"`
}

func (s state) underWay() bool { return s.Phase == waiting || s.Phase == building }

// reason is why a build failed. Step is "base", a step's number from 1, or "finalize".
type reason struct {
	Message string `json:"message"`
	Step    string `json:"step,omitempty"`
}

// record is one version of a build's ConfigMap. Saving fails if there is a later one, which is how
// one server starts a build, and how a server learns that its build was given up.
type record struct {
	state
	meta metav1.PartialObjectMetadata
}

func recordOf(meta metav1.ObjectMeta) (*record, error) {
	r := &record{meta: metav1.PartialObjectMetadata{ObjectMeta: meta}}
	r.meta.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	if err := json.Unmarshal([]byte(meta.Annotations[stateAnnotation]), &r.state); err != nil {
		return nil, fmt.Errorf("reading the state of build %q: %w", r.id(), err)
	}
	return r, nil
}

func (r *record) id() string        { return r.meta.Labels[IDLabel] }
func (r *record) template() string  { return r.meta.Labels[NameLabel] }
func (r *record) namespace() string { return r.meta.Namespace }

// part names and labels an object of the build.
func (r *record) part() metav1.ObjectMeta { return partOf(r.namespace(), r.template(), r.id()) }

func partOf(namespace, template, id string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: objectPrefix + id, Labels: map[string]string{NameLabel: template, IDLabel: id}}
}

// ownedPart is part, for an object that goes when the record does.
func (r *record) ownedPart() metav1.ObjectMeta {
	meta := r.part()
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: r.meta.Name, UID: r.meta.UID}}
	return meta
}

// save stores the state, and the log unless that is empty.
func (r *record) save(ctx context.Context, c client.Writer, log string) error {
	r.Updated = time.Now()
	patch := corev1.ConfigMap{ResourceVersion: r.meta.ResourceVersion, Annotations: map[string]string{stateAnnotation: encode(r.state)}}
	if log != "" {
		patch.Data = map[string]string{logKey: log}
	}
	if err := c.Patch(ctx, &r.meta, client.RawPatch(types.MergePatchType, []byte(encode(patch)))); err != nil {
		return fmt.Errorf("saving build %q: %w", r.id(), err)
	}
	return nil
}

// listRecords returns builds without their logs. It leaves out any whose state someone has spoilt.
func listRecords(ctx context.Context, reader client.Reader, opts ...client.ListOption) ([]*record, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	if err := reader.List(ctx, &list, opts...); err != nil {
		return nil, fmt.Errorf("listing builds: %w", err)
	}
	var records []*record
	for _, item := range list.Items {
		if r, err := recordOf(item.ObjectMeta); err == nil && r.meta.Name == r.part().Name {
			records = append(records, r)
		}
	}
	return records, nil
}

// encode is for values that JSON can always hold.
func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
