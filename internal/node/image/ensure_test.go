package image

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

func TestPolicies(t *testing.T) {
	reg, s := newRegistry(t), newStore(t)
	ref := reg.push("app", multiPlatform("one"))
	ensure := func(policy corev1.PullPolicy) (*Image, error) {
		return s.Ensure(t.Context(), Request{Name: ref, Policy: policy})
	}
	if _, err := ensure(corev1.PullNever); !errors.Is(err, ErrNeverPull) {
		t.Errorf("Never, absent: %v", err)
	}
	var done, total int64
	first := must(s.Ensure(t.Context(), Request{Name: ref, Progress: func(d, t int64) { done, total = d, t }}))
	if markOf(first) != "one" || first.Config.Cmd[0] != "sh" || done != total || total == 0 {
		t.Errorf("got %+v after %d of %d bytes", first, done, total)
	}

	reg.push("app", marked("two"))
	s = must(Open(s.dir))
	before := reg.requests.Load()
	cached := must(s.Ensure(t.Context(), Request{Name: ref, Namespace: "any", Secrets: func(context.Context) ([]corev1.Secret, error) {
		return nil, errors.New("secrets were read")
	}}))
	if cached.ID != first.ID || reg.requests.Load() != before {
		t.Error("IfNotPresent did not use the cache")
	}
	if got := markOf(must(ensure(corev1.PullAlways))); got != "two" {
		t.Errorf("Always gave %q", got)
	}
	if pinned := must(newStore(t).Ensure(t.Context(), Request{Name: first.Reference})); pinned.ID != first.ID {
		t.Errorf("%s gave another image", first.Reference)
	}

	reg.Close()
	if _, err := ensure(corev1.PullAlways); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("Always, registry down: %v", err)
	}
	if got := markOf(must(ensure(corev1.PullNever))); got != "two" {
		t.Errorf("Never gave %q", got)
	}
}

func TestErrorsAreOneLineWithTheName(t *testing.T) {
	reg, other := newRegistry(t), newRegistry(t)
	other.guard(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "private\npage", http.StatusTeapot)
		return true
	})
	for ref, want := range map[string]string{
		"Not An Image":                     "invalid image name",
		"":                                 "invalid image name",
		reg.host() + "/absent":             "not found",
		reg.push("mips", imageFor("mips")): `built for "linux/mips"`,
		other.host() + "/app":              "answered 418",
	} {
		_, err := newStore(t).Ensure(t.Context(), Request{Name: ref})
		if err == nil {
			t.Fatalf("%q was accepted", ref)
		}
		t.Log(err)
		if msg := err.Error(); !strings.Contains(msg, want) || !strings.Contains(msg, ref) || strings.Contains(msg, "\n") || strings.Contains(msg, "private") {
			t.Errorf("%q: %q, want %q", ref, msg, want)
		}
	}
}

func TestAlteredLayerIsRefused(t *testing.T) {
	reg, s, layer := newRegistry(t), newStore(t), layerOf(regular("mark", "good"))
	ref := reg.push("app", imageOf(layer))
	altered := must(io.ReadAll(must(layer.Compressed())))
	altered[len(altered)/2]++
	reg.guard(func(w http.ResponseWriter, r *http.Request) bool {
		return fetches(r, layer) && must(w.Write(altered)) > 0
	})
	if _, err := s.Ensure(t.Context(), Request{Name: ref}); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("error = %v", err)
	}
	wantNothingKept(t, s)
}

func TestEachNamespaceProvesAccess(t *testing.T) {
	reg, s := newRegistry(t), newStore(t)
	ref := reg.push("private", marked("secret"))
	reg.requirePassword("right")
	right := pullSecret(corev1.SecretTypeDockerConfigJson, reg.host(), "right")
	legacy := pullSecret(corev1.SecretTypeDockercfg, reg.host(), "right")
	wrong := pullSecret(corev1.SecretTypeDockerConfigJson, reg.host(), "wrong")
	var pinned string
	for i, step := range []struct {
		req  Request
		want error
	}{
		{Request{Namespace: "a"}, ErrDenied},
		{Request{Namespace: "a", Secrets: having(wrong, right)}, nil},
		{Request{Namespace: "a", Policy: corev1.PullNever}, nil},
		{Request{Namespace: "a", Policy: corev1.PullAlways}, ErrDenied},
		{Request{Namespace: "b"}, ErrDenied},
		{Request{Namespace: "b", Policy: corev1.PullNever}, ErrNeverPull},
		{Request{Namespace: "b", Secrets: having(wrong)}, ErrDenied},
		{Request{Namespace: "b", Secrets: having(legacy)}, nil},
		{Request{Namespace: "a", Policy: corev1.PullNever}, nil},
	} {
		s, step.req.Name = must(Open(s.dir)), ref
		img, err := s.Ensure(t.Context(), step.req)
		if !errors.Is(err, step.want) {
			t.Fatalf("step %d: error = %v, want %v", i, err, step.want)
		}
		if err == nil {
			pinned = img.Reference
		}
	}
	if _, err := s.Ensure(t.Context(), Request{Name: pinned, Namespace: "c"}); !errors.Is(err, ErrDenied) {
		t.Errorf("by digest: %v", err)
	}

	// The same manifest elsewhere proves nothing without the layers.
	copycat, layer := newRegistry(t), must(marked("secret").Layers())[0]
	copied := copycat.push("copy", marked("secret"))
	copycat.guard(func(w http.ResponseWriter, r *http.Request) bool {
		if fetches(r, layer) {
			w.WriteHeader(http.StatusNotFound)
		}
		return fetches(r, layer)
	})
	if _, err := s.Ensure(t.Context(), Request{Name: copied, Namespace: "c"}); !errors.Is(err, ErrNotFound) {
		t.Errorf("through a copied manifest: %v", err)
	}
}

func TestConcurrentRequestsShareOnePull(t *testing.T) {
	reg, s, layer := newRegistry(t), newStore(t), layerOf(regular("mark", "shared"))
	refs := []string{reg.push("app:a", imageOf(layer)), reg.push("app:b", imageOf(layer))}
	var downloads atomic.Int32
	release := make(chan struct{})
	reg.guard(func(_ http.ResponseWriter, r *http.Request) bool {
		if fetches(r, layer) {
			downloads.Add(1)
			<-release
		}
		return false
	})
	// start returns once the request has joined a pull that is under way.
	start := func(ctx context.Context, ref string, wait bool) <-chan error {
		joined, result := make(chan struct{}), make(chan error, 1)
		signal := sync.OnceFunc(func() { close(joined) })
		go func() {
			_, err := s.Ensure(ctx, Request{Name: ref, Progress: func(_, _ int64) { signal() }})
			result <- err
		}()
		if wait {
			<-joined
		}
		return result
	}
	ctx, cancel := context.WithCancel(t.Context())
	starter := start(ctx, refs[0], true)
	others := []<-chan error{start(t.Context(), refs[1], false), start(t.Context(), refs[0], true)}
	cancel()
	if err := <-starter; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled request: %v", err)
	}
	close(release)
	for _, result := range others {
		check(<-result)
	}
	if n := downloads.Load(); n != 1 {
		t.Errorf("%d downloads", n)
	}
}

func TestAbandonedPullLeavesNothing(t *testing.T) {
	reg, s, stuck := newRegistry(t), newStore(t), layerOf(regular("b", "b"))
	ref := reg.push("app", imageOf(layerOf(regular("a", "a")), stuck))
	ctx, cancel := context.WithCancel(t.Context())
	reg.guard(func(_ http.ResponseWriter, r *http.Request) bool {
		if fetches(r, stuck) {
			cancel()
			<-r.Context().Done()
		}
		return false
	})
	if _, err := s.Ensure(ctx, Request{Name: ref}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
	wantNothingKept(t, s)
}

func TestCovers(t *testing.T) {
	for _, tt := range []struct {
		pattern, repo string
		want          bool
	}{
		{"https://index.docker.io/v1/", "python", true},
		{"docker.io", "team/app", true},
		{"docker.io", "r.example/app", false},
		{"r.example", "r.example/team/app", true},
		{"r.example", "r.example.other.example/app", false},
		{"r.example", "r.example:5000/app", false},
		{"http://r.example:5000/v2/", "r.example:5000/app", true},
		{"*.r.example", "eu.r.example/app", true},
		{"*.r.example", "a.eu.r.example/app", false},
		{"r.example/team", "r.example/team/app", true},
		{"r.example/team", "r.example/teammate/app", false},
		{"", "r.example/app", false},
	} {
		if got := covers(tt.pattern, must(name.NewRepository(tt.repo))); got != tt.want {
			t.Errorf("covers(%q, %q) = %v", tt.pattern, tt.repo, got)
		}
	}
}

func TestBrokenSecretIsNamedAndNotQuoted(t *testing.T) {
	secret := corev1.Secret{Type: corev1.SecretTypeDockercfg, Data: map[string][]byte{corev1.DockerConfigKey: []byte(`{"r.example": {"auth": "hunter2"}}`)},
		Name: "login"}
	_, err := credentials([]corev1.Secret{secret}, must(name.NewRepository("r.example/app")))
	if want := `pull secret "login" is not a valid kubernetes.io/dockercfg`; err == nil || err.Error() != want {
		t.Errorf("error = %v", err)
	}
}
