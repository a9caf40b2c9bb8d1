package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/klauspost/compress/zstd"
)

func TestAnIndexGivesTheImageThatRunsAnywhere(t *testing.T) {
	variant := func(name string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: marked("variant " + name), Platform: &v1.Platform{OS: "linux", Architecture: platform.Architecture, Variant: name}}
	}
	index := func(entries ...mutate.IndexAddendum) v1.ImageIndex {
		return mutate.AppendManifests(empty.Index, entries...)
	}
	foreign := mutate.IndexAddendum{Add: imageFor("mips"), Platform: &v1.Platform{OS: "linux", Architecture: "mips"}}
	signature := mutate.IndexAddendum{Add: mutate.ConfigMediaType(marked("signature"), "application/vnd.example.signature")}
	reg := newRegistry(t)
	for want, content := range map[string]v1.ImageIndex{
		"variant ":   index(variant("v9"), variant("")),
		"variant v9": index(foreign, variant("v9")),
		"variant v1": index(mutate.IndexAddendum{Add: index(foreign)}, mutate.IndexAddendum{Add: index(variant("v1"))}),
		"unlabelled": index(signature, mutate.IndexAddendum{Add: marked("unlabelled")}),
	} {
		pulled := must(newStore(t).Ensure(t.Context(), Request{Name: reg.push("app", content)}))
		imported := must(newStore(t).Import(t.Context(), ociArchive(t, "paddock.local/app:1", content)))[0]
		if markOf(pulled) != want || markOf(imported) != want {
			t.Errorf("pulled %q and imported %q, want %q", markOf(pulled), markOf(imported), want)
		}
	}
}

func TestWhatIsNoImageIsNamed(t *testing.T) {
	other := must(marked("x").ConfigFile())
	other.RootFS.Type = "zfs"
	reg := newRegistry(t)
	for want, img := range map[string]v1.Image{
		"not a container image": mutate.ConfigMediaType(marked("x"), "application/vnd.cncf.helm.config.v1+json"),
		`type "zfs"`:            must(mutate.ConfigFile(marked("x"), other)),
	} {
		if _, err := newStore(t).Ensure(t.Context(), Request{Name: reg.push("app", img)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

// sparseTar is what GNU tar makes of a file with a hole, which Go cannot write.
func sparseTar(t *testing.T, size int64) []byte {
	path := filepath.Join(t.TempDir(), "sparse")
	check(errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size)))
	return must(exec.Command("tar", "--format=gnu", "--sparse", "-cf", "-", "-C", filepath.Dir(path), "sparse").Output())
}

func TestUnusualLayers(t *testing.T) {
	attributed := special(tar.TypeSymlink, "link", "old")
	attributed.PAXRecords = map[string]string{"SCHILY.xattr.user.note": "x"}
	skippable := func(raw []byte) []byte {
		return must(zstd.NewWriter(nil)).EncodeAll(raw, []byte("\x50\x2a\x4d\x18\x01\x00\x00\x00x"))
	}
	for name, tc := range map[string]struct {
		raw  []byte
		pack func([]byte) []byte
		want map[string]string
	}{
		"a device replaces a file": {tarOf(special(tar.TypeChar, "old", "")), bytes.Clone, map[string]string{}},
		"a link to a device":       {tarOf(special(tar.TypeChar, "./null", ""), special(tar.TypeLink, "old", "null")), bytes.Clone, map[string]string{}},
		"a whiteout as a device":   {tarOf(special(tar.TypeChar, ".wh.old", "")), bytes.Clone, map[string]string{}},
		"an opaque root":           {tarOf(regular("new", "2"), regular(".wh..wh..opq", "")), bytes.Clone, map[string]string{"new": "2"}},
		"a whiteout of its own":    {tarOf(regular("old", "2"), regular(".wh.old", "")), bytes.Clone, map[string]string{"old": "2"}},
		"an attribute on a link":   {tarOf(attributed), bytes.Clone, map[string]string{"old": "1", "link": "L"}},
		"a sparse file":            {sparseTar(t, 8192), bytes.Clone, map[string]string{"old": "1", "sparse": string(make([]byte, 8192))}},
		"a skippable zstd frame":   {tarOf(regular("old", "2")), skippable, map[string]string{"old": "2"}},
	} {
		root, left := t.TempDir(), defaultLimits
		check(os.WriteFile(filepath.Join(root, "old"), []byte("1"), 0o600))
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(tc.pack(tc.raw))), nil }
		err := applyLayer(t.Context(), root, open, must(layerFrom(tc.raw).DiffID()), &left)
		if diff := cmp.Diff(tc.want, tree(root)); err != nil || diff != "" {
			t.Errorf("%s: %v %.300s", name, err, diff)
		}
	}
}
