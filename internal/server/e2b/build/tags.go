package build

import (
	"context"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/template/tag"
)

func (s *Service) assignTags(w http.ResponseWriter, r *http.Request, tenant string) error {
	var req struct {
		Target string   `json:"target"`
		Tags   []string `json:"tags"`
	}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	tags, err := checkTags(req.Tags)
	if err != nil {
		return err
	}
	built, err := tag.ResolveBuilt(r.Context(), s.Live, tenant, req.Target)
	if err != nil {
		return err
	}
	if err := tag.Assign(r.Context(), s.Cached, s.Live, built, template.NewSandbox(built), tags); err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, map[string]any{"buildID": built.Labels[paddockv1.BuildLabel], "tags": tags})
}

func (s *Service) removeTags(w http.ResponseWriter, r *http.Request, tenant string) error {
	var req struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	tags, err := checkTags(req.Tags)
	if err != nil {
		return err
	}
	if err := s.untag(r.Context(), tenant, req.Name, func(name string) bool { return slices.Contains(tags, name) }); err != nil {
		return err
	}
	return api.NoContent(w)
}

// Delete deletes a template that builds have made: all of NAME, or the one tag of NAME:TAG. If
// there is no such thing, the error is NotFound. Its sandboxes run on.
func (s *Service) Delete(ctx context.Context, namespace, templateID string) error {
	only := tag.Parse(namespace, templateID).Tag
	if only != "" {
		t, err := tag.ResolveBuilt(ctx, s.Live, namespace, templateID)
		if err != nil {
			return err
		}
		only = t.Labels[paddockv1.BuildTagLabel]
	}
	return s.untag(ctx, namespace, templateID, func(name string) bool { return only == "" || name == only })
}

func (s *Service) untag(ctx context.Context, namespace, templateID string, chosen func(tag string) bool) error {
	tags, err := s.existingTags(ctx, namespace, templateID)
	if err != nil {
		return err
	}
	for _, t := range tags {
		if !chosen(t.Labels[paddockv1.BuildTagLabel]) {
			continue
		}
		if err := s.Sandboxes.DeleteTemplate(ctx, client.ObjectKeyFromObject(&t)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (s *Service) existingTags(ctx context.Context, namespace, templateID string) ([]extv1.SandboxTemplate, error) {
	tags, err := tag.List(ctx, s.Live, namespace, tag.Parse(namespace, templateID).Name)
	if err == nil && len(tags) == 0 {
		err = tag.NotFound(templateID)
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
		reply = append(reply, map[string]string{"tag": t.Labels[paddockv1.BuildTagLabel], "buildID": t.Labels[paddockv1.BuildLabel], "createdAt": t.Annotations[paddockv1.TaggedAtAnnotation]})
	}
	return api.WriteJSON(w, http.StatusOK, reply)
}

// alias answers whether a name is taken. Without a tag, any of its tags counts.
func (s *Service) alias(w http.ResponseWriter, r *http.Request, tenant, alias string) error {
	asked := tag.Parse(tenant, alias)
	if !template.IsBase(alias) {
		_, err := tag.Resolve(r.Context(), s.Live, tenant, alias)
		if apierrors.IsNotFound(err) && asked.Tag == "" {
			_, err = s.existingTags(r.Context(), tenant, alias)
		}
		if err != nil {
			return err
		}
	}
	return api.WriteJSON(w, http.StatusOK, map[string]any{"templateID": asked.Name, "public": false})
}
