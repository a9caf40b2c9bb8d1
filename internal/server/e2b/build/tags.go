package build

import (
	"context"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/template"
)

const (
	commandsAnnotation = "paddock.dev/e2b-commands"
	taggedAnnotation   = "paddock.dev/e2b-tagged-at"
)

// findTag returns a tag's SandboxTemplate or nil. It fails if one that no build made has the name.
func (s *Service) findTag(ctx context.Context, namespace string, r ref) (*extv1.SandboxTemplate, error) {
	t, err := kube.Find[extv1.SandboxTemplate](ctx, s.kube, namespace, r.objectName())
	if t != nil && t.Labels[NameLabel] != r.name {
		return nil, api.Errorf(http.StatusConflict, "SandboxTemplate %q exists, and no build made it: choose another name", t.Name)
	}
	return t, err
}

// resolveBuilt is Resolve for the templates that builds have made.
func (s *Service) resolveBuilt(ctx context.Context, namespace, templateID string) (*extv1.SandboxTemplate, error) {
	t, err := Resolve(ctx, s.kube, namespace, templateID)
	if err == nil && t.Labels[IDLabel] == "" {
		return nil, invalid("SandboxTemplate %q was not made by a build", t.Name)
	}
	return t, err
}

// publish makes each tag a copy of built, as confined as source. A tag that exists is changed in
// place, so its pools follow.
func (s *Service) publish(ctx context.Context, built *extv1.SandboxTemplate, source *agentsv1.Sandbox, tags []string) error {
	lostRace := func(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }
	for _, tag := range tags {
		r := ref{built.Labels[NameLabel], tag}
		err := retry.OnError(retry.DefaultBackoff, lostRace, func() error {
			old, err := s.findTag(ctx, built.Namespace, r)
			if err != nil {
				return err
			}
			t := &extv1.SandboxTemplate{Namespace: built.Namespace, Name: r.objectName()}
			if old != nil {
				t = old.DeepCopy()
			}
			t.Spec = *built.Spec.DeepCopy()
			if t.Name != built.Name {
				if err := confinement.Inherit(ctx, s.kube, t, source); err != nil {
					return err
				}
			}
			if err := keepConfinement(t, old); err != nil {
				return err
			}
			t.Labels = labels.Merge(t.Labels, labels.Set{NameLabel: r.name, IDLabel: built.Labels[IDLabel], tagLabel: tag})
			t.Annotations = labels.Merge(t.Annotations, labels.Set{
				SessionAnnotation:  built.Annotations[SessionAnnotation],
				commandsAnnotation: built.Annotations[commandsAnnotation],
				taggedAnnotation:   time.Now().UTC().Format(time.RFC3339),
			})
			if old == nil {
				return s.templates.Create(ctx, t)
			}
			return s.templates.Patch(ctx, t, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}))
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
			return api.Errorf(http.StatusConflict, "SandboxTemplate %q has other network rules than the template that this build comes from: choose another name or tag", t.Name)
		}
		t.Spec.NetworkPolicy, t.Spec.NetworkPolicyManagement = old.Spec.NetworkPolicy, old.Spec.NetworkPolicyManagement
	}
	pod := &t.Spec.PodTemplate.ObjectMeta
	pod.Labels = labels.Merge(pod.Labels, old.Spec.PodTemplate.ObjectMeta.Labels)
	return nil
}

// tagList is the part that the requests to assign and to remove tags share.
type tagList struct {
	Tags []string `json:"tags"`
}

func (l *tagList) checked() ([]string, error) { return checkTags(l.Tags) }

// readTags decodes a request that embeds a tagList, and returns its tags.
func readTags(w http.ResponseWriter, r *http.Request, req interface{ checked() ([]string, error) }) ([]string, error) {
	if err := httpjson.Decode(w, r, req); err != nil {
		return nil, err
	}
	return req.checked()
}

func (s *Service) assignTags(w http.ResponseWriter, r *http.Request, tenant string) error {
	var req struct {
		Target string `json:"target"`
		tagList
	}
	tags, err := readTags(w, r, &req)
	if err != nil {
		return err
	}
	built, err := s.resolveBuilt(r.Context(), tenant, req.Target)
	if err != nil {
		return err
	}
	if err := s.publish(r.Context(), built, template.NewSandbox(built), tags); err != nil {
		return err
	}
	s.sweep(r.Context(), tenant)
	return api.WriteJSON(w, http.StatusCreated, map[string]any{"buildID": built.Labels[IDLabel], "tags": tags})
}

func (s *Service) removeTags(w http.ResponseWriter, r *http.Request, tenant string) error {
	var req struct {
		Name string `json:"name"`
		tagList
	}
	tags, err := readTags(w, r, &req)
	if err != nil {
		return err
	}
	if err := s.untag(r.Context(), tenant, req.Name, func(tag string) bool { return slices.Contains(tags, tag) }); err != nil {
		return err
	}
	return api.NoContent(w)
}

// Delete deletes a template that builds have made: all of NAME, or the one tag of NAME:TAG. If
// there is no such thing, the error is NotFound. Its sandboxes run on.
func (s *Service) Delete(ctx context.Context, namespace, templateID string) error {
	only := parseRef(namespace, templateID).tag
	if only != "" {
		t, err := s.resolveBuilt(ctx, namespace, templateID)
		if err != nil {
			return err
		}
		only = t.Labels[tagLabel]
	}
	return s.untag(ctx, namespace, templateID, func(tag string) bool { return only == "" || tag == only })
}

func (s *Service) untag(ctx context.Context, namespace, templateID string, chosen func(tag string) bool) error {
	tags, err := s.existingTags(ctx, namespace, templateID)
	if err != nil {
		return err
	}
	defer s.sweep(ctx, namespace)
	for _, t := range tags {
		if !chosen(t.Labels[tagLabel]) {
			continue
		}
		if err := paddock.New(s.kube).WithCache(s.templates, s.templates).DeleteTemplate(ctx, client.ObjectKeyFromObject(&t)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (s *Service) existingTags(ctx context.Context, namespace, templateID string) ([]extv1.SandboxTemplate, error) {
	tags, err := tagsOf(ctx, s.kube, namespace, parseRef(namespace, templateID).name)
	if err == nil && len(tags) == 0 {
		err = notFound(templateID)
	}
	return tags, err
}

func (s *Service) listTags(w http.ResponseWriter, r *http.Request, tenant, templateID string) error {
	tags, err := s.existingTags(r.Context(), tenant, templateID)
	if err != nil {
		return err
	}
	var reply []map[string]string
	for _, t := range tags {
		reply = append(reply, map[string]string{"tag": t.Labels[tagLabel], "buildID": t.Labels[IDLabel], "createdAt": t.Annotations[taggedAnnotation]})
	}
	return api.WriteJSON(w, http.StatusOK, reply)
}

// alias answers whether a name is taken. Without a tag, any of its tags counts.
func (s *Service) alias(w http.ResponseWriter, r *http.Request, tenant, alias string) error {
	asked := parseRef(tenant, alias)
	if !template.IsBase(alias) {
		_, err := Resolve(r.Context(), s.kube, tenant, alias)
		if apierrors.IsNotFound(err) && asked.tag == "" {
			_, err = s.existingTags(r.Context(), tenant, alias)
		}
		if err != nil {
			return err
		}
	}
	return api.WriteJSON(w, http.StatusOK, map[string]any{"templateID": asked.name, "public": false})
}
