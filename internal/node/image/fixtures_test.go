package image

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type member struct {
	tar.Header
	body string
}

func regular(name, body string) member {
	return member{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(body))}, body}
}

func special(kind byte, name, target string) member {
	return member{Typeflag: kind, Name: name, Linkname: target, Mode: 0o755}
}

func tarOf(members ...member) []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, m := range members {
		check(w.WriteHeader(&m.Header))
		must(io.WriteString(w, m.body))
	}
	check(w.Close())
	return buf.Bytes()
}

func layerFrom(raw []byte, opts ...tarball.LayerOption) v1.Layer {
	return must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(raw)), nil }, opts...))
}

func layerOf(members ...member) v1.Layer { return layerFrom(tarOf(members...)) }

func imageFor(arch string, layers ...v1.Layer) v1.Image {
	base := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{Cmd: []string{"sh"}}}))
	return must(mutate.AppendLayers(base, layers...))
}

func imageOf(layers ...v1.Layer) v1.Image { return imageFor(platform.Architecture, layers...) }

// marked returns an image whose only file holds mark.
func marked(mark string) v1.Image { return imageOf(layerOf(regular("mark", mark))) }

func markOf(img *Image) string { return string(must(os.ReadFile(filepath.Join(img.Rootfs, "mark")))) }

func multiPlatform(mark string) v1.ImageIndex {
	return mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: imageFor("mips"), Platform: &v1.Platform{OS: "linux", Architecture: "mips"}},
		mutate.IndexAddendum{Add: marked(mark), Platform: &platform},
	)
}

func newStore(t *testing.T) *Store { return must(Open(filepath.Join(t.TempDir(), "images"))) }

func saved(t *testing.T, tag string, img v1.Image) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	check(tarball.WriteToFile(path, must(name.NewTag(tag)), img))
	return path
}

func written(t *testing.T, raw []byte) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	check(os.WriteFile(path, raw, 0o600))
	return path
}

// tree describes everything under root but directories.
func tree(root string) map[string]string {
	found := map[string]string{}
	check(filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch name := strings.TrimPrefix(path, root+"/"); {
		case err != nil, d.IsDir():
		case d.Type().IsRegular():
			found[name] = string(must(os.ReadFile(path)))
		default:
			found[name] = d.Type().String()[:1]
		}
		return err
	}))
	return found
}

func wantNothingKept(t *testing.T, s *Store) {
	t.Helper()
	for _, dir := range []string{imagesDir, scratchDir} {
		if left := must(os.ReadDir(s.path(dir))); len(left) > 0 {
			t.Errorf("%s holds %v", dir, left)
		}
	}
}

// testRegistry is a real registry on loopback. A test may put a gate in front of it.
type testRegistry struct {
	*httptest.Server
	gate     atomic.Pointer[gate]
	requests atomic.Int32
}

// A gate returns whether it has answered the request itself.
type gate func(http.ResponseWriter, *http.Request) bool

func newRegistry(t *testing.T) *testRegistry {
	r, backend := &testRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		if g := r.gate.Load(); g == nil || !(*g)(w, req) {
			backend.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *testRegistry) guard(g gate) { r.gate.Store(&g) }

func (r *testRegistry) host() string { return r.Listener.Addr().String() }

func (r *testRegistry) push(repo string, what remote.Taggable) string {
	ref := r.host() + "/" + repo
	check(remote.Push(must(name.ParseReference(ref)), what))
	return ref
}

func (r *testRegistry) requirePassword(want string) {
	r.guard(func(w http.ResponseWriter, req *http.Request) bool {
		if _, password, _ := req.BasicAuth(); password == want {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
}

func fetches(req *http.Request, layer v1.Layer) bool {
	return strings.HasSuffix(req.URL.Path, must(layer.Digest()).String())
}

func pullSecret(kind corev1.SecretType, host, password string) corev1.Secret {
	auths := fmt.Sprintf(`{%q: {"username": "u", "password": %q}}`, host, password)
	return corev1.Secret{Type: kind, Data: map[string][]byte{
		corev1.DockerConfigKey:     []byte(auths),
		corev1.DockerConfigJsonKey: []byte(`{"auths": ` + auths + `}`),
	}}
}

func having(secrets ...corev1.Secret) func(context.Context) ([]corev1.Secret, error) {
	return func(context.Context) ([]corev1.Secret, error) { return secrets, nil }
}
