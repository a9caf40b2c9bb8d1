// Package tag names the templates that builds make. Each tag of a template is a SandboxTemplate
// that starts from the snapshot of a build.
package tag

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// Default is the tag that a name without one stands for.
const Default = "default"

// Ref is a template's name, and a tag that may be empty.
type Ref struct{ Name, Tag string }

// Parse reads [NAMESPACE/]NAME[:TAG]. Another namespace stays in the name, which then matches nothing.
func Parse(namespace, text string) Ref {
	name, tag, _ := strings.Cut(strings.TrimPrefix(text, namespace+"/"), ":")
	return Ref{strings.ToLower(name), tag}
}

// ObjectName names the tag's SandboxTemplate. The default tag has the template's own name if it can.
func (r Ref) ObjectName() string {
	tag := cmp.Or(r.Tag, Default)
	if tag == Default && len(validation.IsDNS1123Subdomain(r.Name)) == 0 {
		return r.Name
	}
	sum := sha256.Sum256([]byte(r.Name + ":" + tag))
	return fmt.Sprintf("%s.%x", strings.ReplaceAll(r.Name, "_", "-"), sum[:8])
}

// Resolve returns the template that NAME, NAME:TAG or NAME:BUILD stands for, or a NotFound error.
// A plain name also finds a SandboxTemplate that no build made.
func Resolve(ctx context.Context, reader client.Reader, namespace, templateID string) (*extv1.SandboxTemplate, error) {
	r := Parse(namespace, templateID)
	if name := r.ObjectName(); len(validation.IsDNS1123Subdomain(name)) == 0 {
		t := &extv1.SandboxTemplate{}
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, t); !apierrors.IsNotFound(err) {
			return t, err
		}
	}
	if r.Tag != "" {
		tags, err := List(ctx, reader, namespace, r.Name)
		if err != nil {
			return nil, err
		}
		for _, t := range tags {
			if t.Labels[paddockv1.BuildLabel] == r.Tag {
				return &t, nil
			}
		}
	}
	return nil, NotFound(templateID)
}

// List returns a SandboxTemplate for each tag of a template.
func List(ctx context.Context, reader client.Reader, namespace, name string) ([]extv1.SandboxTemplate, error) {
	if len(validation.IsValidLabelValue(name)) > 0 {
		return nil, nil
	}
	var list extv1.SandboxTemplateList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{paddockv1.BuildTemplateLabel: name})
	return list.Items, err
}

// NotFound is the error for a template that does not exist.
func NotFound(templateID string) error {
	err := apierrors.NewNotFound(extv1.GroupVersion.WithResource("sandboxtemplates").GroupResource(), templateID)
	err.ErrStatus.Message = fmt.Sprintf("template %.200q was not found", templateID)
	return err
}

// Find returns a tag's SandboxTemplate or nil. It fails if one that no build made has the name.
func Find(ctx context.Context, reader client.Reader, namespace string, r Ref) (*extv1.SandboxTemplate, error) {
	t, err := kube.Find[extv1.SandboxTemplate](ctx, reader, namespace, r.ObjectName())
	if t != nil && t.Labels[paddockv1.BuildTemplateLabel] != r.Name {
		return nil, conflict("SandboxTemplate %q exists, and no build made it: choose another name", t.Name)
	}
	return t, err
}

// ResolveBuilt is Resolve for the templates that builds have made.
func ResolveBuilt(ctx context.Context, reader client.Reader, namespace, templateID string) (*extv1.SandboxTemplate, error) {
	t, err := Resolve(ctx, reader, namespace, templateID)
	if err == nil && t.Labels[paddockv1.BuildLabel] == "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("SandboxTemplate %q was not made by a build", t.Name))
	}
	return t, err
}

// Assign makes each tag a copy of built, as confined as source. A tag that exists is changed in
// place, so its pools follow. live must have no cache.
func Assign(ctx context.Context, writer client.Writer, live client.Reader, built *extv1.SandboxTemplate, source *agentsv1.Sandbox, tags []string) error {
	lostRace := func(err error) bool { // IsConflict would also accept this package's own refusals.
		return apierrors.IsAlreadyExists(err) || apierrors.ReasonForError(err) == metav1.StatusReasonConflict
	}
	for _, tag := range tags {
		r := Ref{built.Labels[paddockv1.BuildTemplateLabel], tag}
		err := retry.OnError(retry.DefaultBackoff, lostRace, func() error {
			old, err := Find(ctx, live, built.Namespace, r)
			if err != nil {
				return err
			}
			t := &extv1.SandboxTemplate{Namespace: built.Namespace, Name: r.ObjectName()}
			if old != nil {
				t = old.DeepCopy()
			}
			t.Spec = *built.Spec.DeepCopy()
			if t.Name != built.Name {
				if err := confinement.Inherit(ctx, live, t, source); err != nil {
					return err
				}
			}
			if err := keepConfinement(t, old); err != nil {
				return err
			}
			t.Labels = labels.Merge(t.Labels, labels.Set{paddockv1.BuildTemplateLabel: r.Name, paddockv1.BuildLabel: built.Labels[paddockv1.BuildLabel], paddockv1.BuildTagLabel: tag})
			t.Annotations = labels.Merge(t.Annotations, labels.Set{paddockv1.TaggedAtAnnotation: time.Now().UTC().Format(time.RFC3339)})
			if old == nil {
				return writer.Create(ctx, t)
			}
			return writer.Patch(ctx, t, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// keepConfinement carries over the rules and Pod labels of the tag that t replaces, if any, since a
// key has no right to remove them.
func keepConfinement(t, old *extv1.SandboxTemplate) error {
	if old == nil {
		return nil
	}
	if template.Managed(old) {
		if template.Managed(t) && !equality.Semantic.DeepEqual(t.Spec.NetworkPolicy, old.Spec.NetworkPolicy) {
			return conflict("SandboxTemplate %q has other network rules than the template that this build comes from: choose another name or tag", t.Name)
		}
		t.Spec.NetworkPolicy, t.Spec.NetworkPolicyManagement = old.Spec.NetworkPolicy, old.Spec.NetworkPolicyManagement
	}
	pod := &t.Spec.PodTemplate.ObjectMeta
	pod.Labels = labels.Merge(pod.Labels, old.Spec.PodTemplate.ObjectMeta.Labels)
	return nil
}

func conflict(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: "TagConflict", Message: fmt.Sprintf(format, args...)}}
}
