package e2b

import (
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/template"
)

// filter picks sandboxes. Its zero value picks all.
type filter struct {
	states       []string
	template     string
	startedAfter time.Time
	metadata     map[string]string
}

func readFilter(query url.Values) (f filter, err error) {
	f.template = query.Get("template")
	f.states = strings.FieldsFunc(strings.Join(query["state"], ","), func(r rune) bool { return r == ',' })
	if slices.ContainsFunc(f.states, func(state string) bool { return state != stateRunning && state != statePaused }) {
		return f, api.Errorf(http.StatusBadRequest, "state must be running, paused or both")
	}
	if text := query.Get("startedAfter"); text != "" {
		if f.startedAfter, err = time.Parse(time.RFC3339, text); err != nil {
			return f, api.Errorf(http.StatusBadRequest, "startedAfter is not a time in RFC 3339")
		}
	}
	if f.metadata, err = readMetadata(query.Get("metadata")); err != nil {
		return f, api.Errorf(http.StatusBadRequest, "metadata is not of the form k=v&k=v: %v", err)
	}
	return f, nil
}

// readMetadata reads a query of its own, whose keys and values the SDKs have escaped once more.
func readMetadata(text string) (map[string]string, error) {
	pairs, err := url.ParseQuery(text)
	if err != nil {
		return nil, err
	}
	metadata := make(map[string]string, len(pairs))
	for escaped := range pairs {
		key, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, err
		}
		if metadata[key], err = url.PathUnescape(pairs.Get(escaped)); err != nil {
			return nil, err
		}
	}
	return metadata, nil
}

func (f filter) picks(sb *agentsv1.Sandbox) bool {
	switch {
	case len(f.states) > 0 && !slices.Contains(f.states, stateOf(sb)),
		f.template != "" && f.template != sb.Annotations[paddockv1.E2BTemplateAnnotation] && f.template != template.NameOf(sb),
		startOf(sb).Before(f.startedAfter):
		return false
	case len(f.metadata) == 0:
		return true
	}
	metadata := metadataOf(sb)
	for key, want := range f.metadata {
		if value, ok := metadata[key]; !ok || value != want {
			return false
		}
	}
	return true
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, tenant string) error {
	f, err := readFilter(r.URL.Query())
	if err != nil {
		return err
	}
	p, err := readPaging(r.URL.Query())
	if err != nil {
		return err
	}
	return s.writeList(w, r, tenant, f, p)
}

// listRunning is list for older SDKs, which know neither states nor pages.
func (s *Server) listRunning(w http.ResponseWriter, r *http.Request, tenant string) error {
	f, err := readFilter(r.URL.Query())
	if err != nil {
		return err
	}
	f.states = []string{stateRunning}
	return s.writeList(w, r, tenant, f, paging{size: math.MaxInt, sign: -1})
}

func (s *Server) writeList(w http.ResponseWriter, r *http.Request, tenant string, f filter, p paging) error {
	var all agentsv1.SandboxList
	if err := s.cached.List(r.Context(), &all, client.InNamespace(tenant), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	items, next := pageOfSandboxes(all.Items, f, p)
	return writePage(w, items, next)
}

func pageOfSandboxes(all []agentsv1.Sandbox, f filter, p paging) (items []item, next string) {
	entries := make([]entry[*agentsv1.Sandbox], len(all))
	for i := range all {
		entries[i] = entry[*agentsv1.Sandbox]{position{startOf(&all[i]).UnixNano(), all[i].Name}, &all[i]}
	}
	return page(p, entries, func(sb *agentsv1.Sandbox) (item, bool) {
		if !alive(sb) || !f.picks(sb) {
			return item{}, false
		}
		return itemOf(sb), true
	})
}
