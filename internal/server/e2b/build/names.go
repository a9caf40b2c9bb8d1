// Package build serves E2B's template API.
//
// A build runs its steps in a sandbox and snapshots it. Each tag of a template is a SandboxTemplate
// that starts from such a snapshot, and each build has a ConfigMap with its state and its log.
package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

const (
	// SessionAnnotation holds the Session of a SandboxTemplate, as JSON. It leaves out the variables,
	// which may be secret: role view reads templates, and the snapshot has them.
	SessionAnnotation = "paddock.dev/e2b-session"

	// NameLabel holds the name of the template that an object belongs to. The name is also its ID.
	NameLabel = "paddock.dev/e2b-template"
	// IDLabel holds the ID of the build that made an object.
	IDLabel = "paddock.dev/e2b-build"

	tagLabel   = "paddock.dev/e2b-tag"
	defaultTag = "default"
)

// Session is the defaults of a sandbox's commands, which its agent gets at hand-over.
type Session struct {
	User       string            `json:"user,omitempty"`
	WorkingDir string            `json:"workingDir,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
}

// ref is a template's name, and a tag that may be empty.
type ref struct{ name, tag string }

// parseRef reads [NAMESPACE/]NAME[:TAG]. Another namespace stays in the name, which then matches nothing.
func parseRef(namespace, text string) ref {
	name, tag, _ := strings.Cut(strings.TrimPrefix(text, namespace+"/"), ":")
	return ref{strings.ToLower(name), tag}
}

// objectName names the tag's SandboxTemplate. The default tag has the template's own name if it can.
func (r ref) objectName() string {
	tag := cmp.Or(r.tag, defaultTag)
	if tag == defaultTag && len(validation.IsDNS1123Subdomain(r.name)) == 0 {
		return r.name
	}
	sum := sha256.Sum256([]byte(r.name + ":" + tag))
	return fmt.Sprintf("%s.%x", strings.ReplaceAll(r.name, "_", "-"), sum[:8])
}

// Resolve returns the template that NAME, NAME:TAG or NAME:BUILD stands for, or a NotFound error.
// A plain name also finds a SandboxTemplate that no build made.
func Resolve(ctx context.Context, reader client.Reader, namespace, templateID string) (*extv1.SandboxTemplate, error) {
	r := parseRef(namespace, templateID)
	if name := r.objectName(); len(validation.IsDNS1123Subdomain(name)) == 0 {
		t := &extv1.SandboxTemplate{}
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, t); !apierrors.IsNotFound(err) {
			return t, err
		}
	}
	if r.tag != "" {
		tags, err := tagsOf(ctx, reader, namespace, r.name)
		if err != nil {
			return nil, err
		}
		for _, t := range tags {
			if t.Labels[IDLabel] == r.tag {
				return &t, nil
			}
		}
	}
	return nil, notFound(templateID)
}

// tagsOf returns a SandboxTemplate for each tag of a template.
func tagsOf(ctx context.Context, reader client.Reader, namespace, name string) ([]extv1.SandboxTemplate, error) {
	if len(validation.IsValidLabelValue(name)) > 0 {
		return nil, nil
	}
	var list extv1.SandboxTemplateList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{NameLabel: name})
	return list.Items, err
}

func notFound(templateID string) error {
	err := apierrors.NewNotFound(extv1.GroupVersion.WithResource("sandboxtemplates").GroupResource(), templateID)
	err.ErrStatus.Message = fmt.Sprintf("template %.200q was not found", templateID)
	return err
}
