package traffic

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
)

func TestTargetOf(t *testing.T) {
	for _, test := range []struct {
		url, id, port string
		want          *target
	}{
		{url: "http://80-a-b.Boxes.test:7070/", want: &target{"a-b", 80, true}},
		{url: "http://80-a.boxes.test/", id: "other", port: "49983", want: &target{"a", 80, true}},
		{url: "http://api.boxes.test/", id: "a", want: &target{id: "a", port: envdPort}},
		{url: "http://api.boxes.test/", id: "a", port: "115519", want: &target{id: "a"}},
		{url: "http://api.boxes.test/files"}, // A signed URL, which has a route of its own.
		{url: "http://my-api.boxes.test/sandboxes"},
		{url: "http://80-a.otherboxes.test/"},
	} {
		r := httptest.NewRequest(http.MethodGet, test.url, nil)
		r.Header.Set(idHeader, test.id)
		r.Header.Set(portHeader, test.port)
		if got, ok := targetOf(r, "boxes.test"); ok != (test.want != nil) || ok && got != *test.want {
			t.Errorf("%+v: got %+v, %t", test, got, ok)
		}
	}
}

func TestChoose(t *testing.T) {
	key, name := access.Key("key"), access.Name("ada", "seed")
	box := func(namespace string, public bool) agentsv1.Sandbox {
		sb := agentsv1.Sandbox{Namespace: namespace, Name: name, UID: types.UID(namespace)}
		if public {
			sb.Annotations = map[string]string{paddockv1.E2BPublicAnnotation: "true"}
		}
		return sb
	}
	private, public, namesake := box("ada", false), box("ada", true), box("bob", true)
	envd, traffic := key.Token(access.Envd, &private), key.Token(access.Traffic, &private)
	for what, test := range map[string]struct {
		real          *agentsv1.Sandbox
		port          uint16
		envd, traffic string
		status        int
	}{
		"envd by its token":          {&private, envdPort, envd, "", http.StatusOK},
		"envd by the traffic token":  {&private, envdPort, traffic, traffic, http.StatusUnauthorized},
		"envd of a public sandbox":   {&public, envdPort, "", "", http.StatusUnauthorized},
		"code by the traffic token":  {&private, codePort, "", traffic, http.StatusOK},
		"code of a public sandbox":   {&public, codePort, "", "", http.StatusUnauthorized},
		"a private port":             {&private, 80, "", "", http.StatusForbidden},
		"a private port by token":    {&private, 80, "", traffic, http.StatusOK},
		"a public port":              {&public, 80, "", "", http.StatusOK},
		"only the namesake is there": {nil, 80, "", "", http.StatusForbidden},
		"a dead sandbox by token":    {nil, envdPort, envd, "", http.StatusBadGateway},
	} {
		namesakes := []agentsv1.Sandbox{namesake}
		if test.real != nil {
			namesakes = append(namesakes, *test.real)
		}
		sb, err := choose(key, namesakes, target{id: name, port: test.port}, test.envd, test.traffic, func(string) bool { return true })
		if err != nil && api.ErrorOf(err).Code != test.status || err == nil && (test.status != http.StatusOK || sb.Namespace != "ada") {
			t.Errorf("%s: got %+v, %v, want status %d", what, sb, err, test.status)
		}
	}
}

func TestPortsArePublicOnlyWhereTheNamespaceAllows(t *testing.T) {
	key, name := access.Key("key"), access.Name("ada", "seed")
	sb := agentsv1.Sandbox{Namespace: "ada", Name: name, Annotations: map[string]string{paddockv1.E2BPublicAnnotation: "true"}}
	namesakes, port := []agentsv1.Sandbox{{Namespace: "bob", Name: name}, sb}, target{id: name, port: 80}
	onlyBob := func(namespace string) bool { return namespace == "bob" }
	if _, err := choose(key, namesakes, port, "", "", onlyBob); err == nil || api.ErrorOf(err).Code != http.StatusForbidden || !strings.Contains(err.Error(), paddockv1.PublicPortsLabel) {
		t.Errorf("without a token: got %v, want a 403 that names the label", err)
	}
	if _, err := choose(key, namesakes, port, "", key.Token(access.Traffic, &sb), onlyBob); err != nil {
		t.Errorf("with a token: %v", err)
	}
}
