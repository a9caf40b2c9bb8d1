package e2b

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/template/tag"
)

var validAlias = regexp.MustCompile(`^[\w.-]{1,128}:[\w.-]{1,128}$`)

// aliasOf completes [TENANT/]NAME[:TAG] to NAME:TAG.
func aliasOf(tenant, text string) string {
	name, tag, _ := strings.Cut(strings.TrimPrefix(text, tenant+"/"), ":")
	return name + ":" + cmp.Or(tag, "default")
}

type snapshotView struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
}

func viewSnapshot(snap *paddockv1.SandboxSnapshot) snapshotView {
	view := snapshotView{SnapshotID: snap.Name, Names: []string{}}
	if alias := snap.Annotations[paddockv1.E2BNameAnnotation]; alias != "" {
		view.Names = append(view.Names, snap.Namespace+"/"+alias)
	}
	return view
}

func (s *Server) snapshot(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	var req struct {
		memoryOption
		Name string `json:"name"`
	}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	ctx := r.Context()
	notes := map[string]string{paddockv1.E2BDiskOnlyAnnotation: strconv.FormatBool(isFalse(req.Memory)), paddockv1.E2BStartedAnnotation: timestamp()}
	if req.Name != "" {
		if notes[paddockv1.E2BNameAnnotation] = aliasOf(sb.Namespace, req.Name); !validAlias.MatchString(notes[paddockv1.E2BNameAnnotation]) {
			return api.Errorf(http.StatusBadRequest, `a snapshot's name is NAME or NAME:TAG, each of up to 128 letters, digits, "_", "." and "-"`)
		}
		if _, err := tag.Resolve(ctx, s.cached, sb.Namespace, req.Name); err == nil || template.IsBase(req.Name) {
			return api.Errorf(http.StatusConflict, "%q is the name of a template", req.Name)
		}
	}
	snap, err := s.verbs.Snapshot(ctx, client.ObjectKeyFromObject(sb), paddock.SnapshotOptions{Annotations: notes})
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, viewSnapshot(snap))
}

// snapshots returns those that a tenant can start from, but not those behind its templates. They
// are the cache's own.
func (s *Server) snapshots(ctx context.Context, tenant string) ([]entry[*paddockv1.SandboxSnapshot], error) {
	var all paddockv1.SandboxSnapshotList
	if err := s.cached.List(ctx, &all, client.InNamespace(tenant), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var entries []entry[*paddockv1.SandboxSnapshot]
	for i := range all.Items {
		snap := &all.Items[i]
		usable := snap.Captured() && snap.DeletionTimestamp == nil && snap.Spec.Source != nil && snap.Spec.Source.Origin != nil
		if usable && snap.Spec.Purpose == paddockv1.PurposeNamed && len(snap.OwnerReferences) == 0 {
			entries = append(entries, entry[*paddockv1.SandboxSnapshot]{position{startOf(snap).UnixNano(), snap.Name}, snap})
		}
	}
	return entries, nil
}

func isCalled(snap *paddockv1.SandboxSnapshot, id string) bool {
	alias := aliasOf(snap.Namespace, id)
	return snap.Annotations[paddockv1.E2BNameAnnotation] == alias || aliasOf(snap.Namespace, snap.Name) == alias
}

// snapshotsCalled returns the snapshots with an ID or a name, newest first.
func (s *Server) snapshotsCalled(ctx context.Context, tenant, id string) ([]*paddockv1.SandboxSnapshot, error) {
	entries, err := s.snapshots(ctx, tenant)
	called, _ := page(paging{size: len(entries), sign: -1}, entries, func(snap *paddockv1.SandboxSnapshot) (*paddockv1.SandboxSnapshot, bool) {
		return snap, isCalled(snap, id)
	})
	return called, err
}

func (s *Server) listSnapshots(w http.ResponseWriter, r *http.Request, tenant string) error {
	query := r.URL.Query()
	p, err := readPaging(query)
	if err != nil {
		return err
	}
	entries, err := s.snapshots(r.Context(), tenant)
	if err != nil {
		return err
	}
	source, name := query.Get("sandboxID"), query.Get("name")
	views, next := page(p, entries, func(snap *paddockv1.SandboxSnapshot) (snapshotView, bool) {
		untagged, _, _ := strings.Cut(snap.Annotations[paddockv1.E2BNameAnnotation], ":")
		named := slices.Contains([]string{"", untagged}, strings.TrimPrefix(name, tenant+"/")) || isCalled(snap, name)
		return viewSnapshot(snap), named && (source == "" || source == snap.Spec.SandboxName)
	})
	return writePage(w, views, next)
}

// deleteTemplate deletes a snapshot or a built template, which E2B does not tell apart.
func (s *Server) deleteTemplate(w http.ResponseWriter, r *http.Request, tenant string) error {
	called, err := s.snapshotsCalled(r.Context(), tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	if len(called) == 0 {
		if err := s.builds.Delete(r.Context(), tenant, r.PathValue("id")); err != nil {
			return err
		}
	}
	for _, snap := range called {
		if err := s.verbs.DeleteSnapshot(r.Context(), client.ObjectKeyFromObject(snap)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return api.NoContent(w)
}
