package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestListingFollowsPagesAndAsksNothingElse(t *testing.T) {
	const base = "/apis/agents.x-k8s.io/v1beta1/namespaces/team/sandboxes?"
	pages := map[string]string{
		base + "limit=500":               `"metadata":{"continue":"next"},"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]`,
		base + "continue=next&limit=500": `"items":[{"metadata":{"name":"c"}}]`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, ok := pages[r.RequestURI]
		if !ok {
			t.Errorf("unexpected request for %s", r.RequestURI)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"agents.x-k8s.io/v1beta1","kind":"SandboxList",%s}`, page)
	}))
	defer server.Close()
	c, err := newCluster(&rest.Config{Host: server.URL}, "team")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	err = c.each(t.Context(), sandboxKind.emptyList, func(obj client.Object) { names = append(names, obj.GetName()) }, client.InNamespace("team"))
	if err != nil || !slices.Equal(names, []string{"a", "b", "c"}) {
		t.Errorf("listed %q, with error %v", names, err)
	}
}
