package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	corev1 "k8s.io/api/core/v1"

	"paddock.dev/paddock/internal/storage/space"
	"paddock.dev/paddock/internal/testenv"
)

func ociArchive(t *testing.T, refName string, index v1.ImageIndex) string {
	dir := t.TempDir()
	annotations := layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": refName})
	check(must(layout.Write(dir, empty.Index)).AppendIndex(index, annotations))
	var members []member
	for name, body := range tree(dir) {
		members = append(members, regular("./"+name, body))
	}
	return written(t, tarOf(members...))
}

// plainArchive is a `docker save` file with uncompressed layers, the second a link to the first.
func plainArchive(t *testing.T, tag string, claimed, actual []byte) string {
	return written(t, tarOf(
		regular("a/layer.tar", string(actual)),
		special(tar.TypeSymlink, "b/layer.tar", "../a/layer.tar"),
		regular("config.json", string(must(imageOf(layerFrom(claimed), layerFrom(claimed)).RawConfigFile()))),
		regular("manifest.json", `[{"Config": "config.json", "RepoTags": ["`+tag+`"], "Layers": ["a/layer.tar", "b/layer.tar"]}]`),
	))
}

func TestImportedImagesNeverGoToARegistry(t *testing.T) {
	reg := newRegistry(t)
	tag, plain := reg.host()+"/app:latest", tarOf(regular("mark", "plain"))
	for want, path := range map[string]string{
		"docker": saved(t, tag, marked("docker")),
		"oci":    ociArchive(t, tag, multiPlatform("oci")),
		"plain":  plainArchive(t, tag, plain, plain),
	} {
		s := newStore(t)
		imported := must(s.Import(t.Context(), path))
		img := must(must(Open(s.dir)).Ensure(t.Context(), Request{Name: reg.host() + "/app", Policy: corev1.PullAlways}))
		if len(imported) != 1 || img.ID != imported[0].ID || markOf(img) != want {
			t.Errorf("%s: imported %+v, then got %+v", want, imported, img)
		}
	}
	if n := reg.requests.Load(); n > 0 {
		t.Errorf("%d requests", n)
	}
}

func TestMissingLocalNameIsNotFound(t *testing.T) {
	for _, ref := range []string{"paddock.local/absent", "Paddock.Local:5000/absent:1"} {
		// Never keeps a wrong answer off the network.
		if _, err := newStore(t).Ensure(t.Context(), Request{Name: ref, Policy: corev1.PullNever}); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s: %v", ref, err)
		}
	}
}

func TestSecondImportReadsNoLayer(t *testing.T) {
	s, layer := newStore(t), tarOf(regular("mark", "once"))
	must(s.Import(t.Context(), plainArchive(t, "paddock.local/app", layer, layer)))
	again := must(must(Open(s.dir)).Import(t.Context(), plainArchive(t, "paddock.local/app", layer, []byte("unreadable"))))
	if got := markOf(again[0]); got != "once" {
		t.Errorf("mark = %q", got)
	}
}

func TestBadArchives(t *testing.T) {
	good := must(os.ReadFile(saved(t, "paddock.local/app", marked("x"))))
	for want, path := range map[string]string{
		"no such file":         filepath.Join(t.TempDir(), "absent"),
		"not a whole":          written(t, good[:600]),
		"neither":              written(t, tarOf(regular("file", ""))),
		"has a name":           ociArchive(t, "latest", multiPlatform("x")),
		"digest is not sha256": plainArchive(t, "paddock.local/app", tarOf(regular("a", "1")), tarOf(regular("a", "2"))),
		"is not its name":      written(t, bytes.Replace(good, []byte(`["sh"]`), []byte(`["rm"]`), 1)),
	} {
		s := newStore(t)
		if _, err := s.Import(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
		wantNothingKept(t, s)
	}
}

func TestCollect(t *testing.T) {
	reg, s := newRegistry(t), newStore(t)
	unusedRef := reg.push("unused", marked("unused"))
	images := []*Image{
		must(s.Import(t.Context(), saved(t, "paddock.local/base", marked("replaced"))))[0],
		must(s.Import(t.Context(), saved(t, "paddock.local/base", marked("imported"))))[0],
		must(s.Ensure(t.Context(), Request{Name: unusedRef})),
		must(s.Ensure(t.Context(), Request{Name: reg.push("kept", marked("kept"))})),
	}
	collect := func(unusedFor time.Duration, want ...string) {
		t.Helper()
		check(s.Collect(func(id string) bool { return id == images[3].ID }, unusedFor))
		s = must(Open(s.dir))
		var left []string
		for _, img := range images {
			if img, err := s.Get(img.ID); !errors.Is(err, ErrNotFound) {
				left = append(left, markOf(img))
			}
		}
		if diff := cmp.Diff(want, left); diff != "" {
			t.Error(diff)
		}
	}
	collect(time.Hour, "replaced", "imported", "unused", "kept")
	collect(0, "imported", "kept")
	if got := markOf(must(s.Ensure(t.Context(), Request{Name: unusedRef}))); got != "unused" {
		t.Errorf("pulled again: %q", got)
	}
}

func TestOpenDiscardsUnfinishedWorkAndRefusesANewerFormat(t *testing.T) {
	s := newStore(t)
	must(s.scratch())
	wantNothingKept(t, must(Open(s.dir)))
	check(os.WriteFile(s.path(namesFile), []byte(`{"version": 2}`), 0o600))
	if _, err := Open(s.dir); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("error = %v", err)
	}
}

func TestAccessDoesNotFollowAMovedTag(t *testing.T) {
	got := merge(record{ID: "old", Public: true, Namespaces: []string{"a"}}, record{ID: "new", Namespaces: []string{"b"}})
	if got.allows("a") || !got.allows("b") {
		t.Errorf("got %+v", got)
	}
}

func TestUser(t *testing.T) {
	load := func(members ...member) *Image {
		return must(newStore(t).Import(t.Context(), saved(t, "paddock.local/app", imageOf(layerOf(members...)))))[0]
	}
	hostFile := written(t, []byte("host:x:5:5::/:\n"))
	full := load(
		regular("lib/passwd", "root:x:0:0::/root:\nann:x:1000:1001::/home/ann:\nhuge:x:4294967296:0::/:\n"),
		special(tar.TypeSymlink, "etc/passwd", "/lib/passwd"),
		regular("etc/group", "staff:x:50:ann\nother:x:60:\n"),
	)
	asAnn := *full
	asAnn.Config.User = "ann"
	ann := &User{UID: 1000, GID: 1001, Groups: []uint32{50}}
	for _, tt := range []struct {
		img  *Image
		spec string
		want *User
	}{
		{full, "", &User{}},
		{&asAnn, "", ann},
		{full, "ann", ann},
		{full, "1000", ann},
		{full, "ann:other", &User{UID: 1000, GID: 60}},
		{full, "7:8", &User{UID: 7, GID: 8}},
		{full, "absent", nil},
		{full, "ann:absent", nil},
		{full, "huge", nil},
		{load(), "", &User{}},
		{load(special(tar.TypeSymlink, "etc/passwd", hostFile)), "host", nil},
		{load(special(tar.TypeFifo, "etc/passwd", "")), "0", nil},
	} {
		got, err := tt.img.User(tt.spec)
		if (err != nil) != (tt.want == nil) || err == nil && !cmp.Equal(got, *tt.want, cmpopts.EquateEmpty()) {
			t.Errorf("User(%q) = %+v, %v; want %+v", tt.spec, got, err, tt.want)
		}
	}
}

func TestAFullDiskKeepsNothingAndRecovers(t *testing.T) {
	disk := testenv.SmallDisk(t, space.Reserve+2<<20)
	s, reg := must(Open(filepath.Join(disk, "images"))), newRegistry(t)
	big := marked(strings.Repeat("0", 4<<20))
	ref, archive := reg.push("big", big), saved(t, "paddock.local/big", big)
	get := func() (pulling, importing error) {
		_, pulling = s.Ensure(t.Context(), Request{Name: ref})
		_, importing = s.Import(t.Context(), archive)
		return pulling, importing
	}
	if pulling, importing := get(); !errors.Is(pulling, syscall.ENOSPC) || !errors.Is(importing, syscall.ENOSPC) {
		t.Errorf("pulling: %v; importing: %v", pulling, importing)
	}
	wantNothingKept(t, s)
	testenv.Resize(t, disk, 2*space.Reserve)
	check(errors.Join(get()))

	// With no block free, a node still starts and collects.
	unused := must(s.Ensure(t.Context(), Request{Name: reg.push("unused", marked("x"))}))
	testenv.Resize(t, disk, 2*space.Reserve-must(space.Free(disk)))
	s = must(Open(s.dir))
	must(s.Import(t.Context(), archive))
	check(s.Collect(func(string) bool { return false }, 0))
	if _, err := os.Stat(unused.Rootfs); err == nil {
		t.Error("the unused image was kept")
	}
}

func TestRestartsDoNotKeepAnImageForEver(t *testing.T) {
	s, reg := newStore(t), newRegistry(t)
	stale, wanted := must(s.Ensure(t.Context(), Request{Name: reg.push("a", marked("a"))})), must(s.Ensure(t.Context(), Request{Name: reg.push("b", marked("b"))}))
	for _, e := range s.images {
		e.used = time.Now().Add(-2 * time.Hour)
	}
	check(s.Collect(func(id string) bool { return id == wanted.ID }, 3*time.Hour))
	s = must(Open(s.dir))
	check(s.Collect(func(string) bool { return false }, time.Hour))
	if s.images[stale.ID] != nil || s.images[wanted.ID] == nil {
		t.Errorf("the store has %v, want only %s", s.images, wanted.ID)
	}
}
