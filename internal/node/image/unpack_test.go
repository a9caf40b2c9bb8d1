package image

import (
	"archive/tar"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sys/unix"
)

func TestLayersStack(t *testing.T) {
	setuid := regular("bin/su", "su")
	setuid.Mode, setuid.Uid, setuid.Gid = 0o4755, 7, 8
	setuid.PAXRecords = map[string]string{"SCHILY.xattr.user.note": "kept"}
	ref := newRegistry(t).push("app", imageOf(
		layerOf(regular("gone", "1"), regular("opaque/old", "1"), regular("tree/a/b", "1"), regular("was-file", "1"), regular("was-dir/x", "1"), setuid),
		layerFrom(tarOf(
			regular(".wh.gone", ""), regular(".wh.tree", ""), regular(".wh.absent", ""),
			regular("opaque/early", "2"), regular("opaque/.wh..wh..opq", ""), regular("opaque/late", "2"),
			special(tar.TypeDir, "was-file", ""), regular("was-file/x", "2"), regular("was-dir", "2"),
			special(tar.TypeLink, "bin/linked", "bin/su"), special(tar.TypeSymlink, "sbin", "/bin"), regular("sbin/tool", "2"),
			special(tar.TypeBlock, "dev/disk", ""),
		), tarball.WithCompression(compression.ZStd)),
	))
	s := newStore(t)
	img := must(s.Ensure(t.Context(), Request{Name: ref}))

	want := map[string]string{
		"opaque/early": "2", "opaque/late": "2", "was-file/x": "2", "was-dir": "2",
		"bin/su": "su", "bin/linked": "su", "bin/tool": "2", "sbin": "L",
	}
	if diff := cmp.Diff(want, tree(img.Rootfs)); diff != "" {
		t.Error(diff)
	}
	su := filepath.Join(img.Rootfs, "bin/su")
	info := must(os.Stat(su))
	if st := info.Sys().(*syscall.Stat_t); info.Mode() != 0o755|fs.ModeSetuid || st.Uid != 7 || st.Gid != 8 || st.Nlink != 2 {
		t.Errorf("su has mode %v, owner %d:%d and %d links", info.Mode(), st.Uid, st.Gid, st.Nlink)
	}
	if note := make([]byte, 4); must(unix.Getxattr(su, "user.note", note)) != 4 || string(note) != "kept" {
		t.Errorf("xattr = %q", note)
	}
	if store, root := must(os.Stat(s.dir)).Mode().Perm(), must(os.Stat(img.Rootfs)).Mode().Perm(); store != 0o700 || root != 0o755 {
		t.Errorf("the store has mode %v and the root %v", store, root)
	}
}

func TestLayersStayInsideTheRoot(t *testing.T) {
	outside := t.TempDir()
	check(os.WriteFile(filepath.Join(outside, "file"), []byte("untouched"), 0o600))
	up := strings.Repeat("../", 20) + outside
	absolute, relative := special(tar.TypeSymlink, "link", outside), special(tar.TypeSymlink, "link", up)
	for name, tt := range map[string]struct {
		members []member
		refused bool
	}{
		"dots":                   {members: []member{regular(up+"/file", "x")}},
		"absolute name":          {members: []member{regular(outside+"/file", "x")}},
		"through absolute link":  {members: []member{absolute, regular("link/file", "x")}},
		"through relative link":  {members: []member{relative, regular("link/file", "x")}},
		"over a link":            {members: []member{special(tar.TypeSymlink, "link", outside+"/file"), regular("link", "x")}},
		"whiteout through link":  {members: []member{absolute, regular("link/.wh.file", "")}},
		"opaque through link":    {members: []member{relative, regular("link/.wh..wh..opq", "")}},
		"hard link":              {members: []member{special(tar.TypeLink, "link", up+"/file")}, refused: true},
		"whiteout of the parent": {members: []member{regular(".wh...", "")}, refused: true},
		"root as a link":         {members: []member{special(tar.TypeSymlink, ".", outside), regular("file", "x")}, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			root := filepath.Join(t.TempDir(), "root")
			check(os.Mkdir(root, 0o700))
			l, left := layerOf(tt.members...), defaultLimits
			if err := applyLayer(t.Context(), root, l.Compressed, must(l.DiffID()), &left); (err != nil) != tt.refused {
				t.Errorf("error = %v", err)
			}
			if diff := cmp.Diff(map[string]string{"file": "untouched"}, tree(outside)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLimits(t *testing.T) {
	big := regular("big", strings.Repeat("0", 6000))
	for name, img := range map[string]v1.Image{
		"bytes over all layers": imageOf(layerOf(big), layerOf(big, regular("other", ""))),
		"files":                 imageOf(layerOf(regular("a", ""), regular("b", ""), regular("c", ""), regular("d", ""))),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.limits = budget{bytes: 10000, files: 3}
			if _, err := s.Ensure(t.Context(), Request{Name: newRegistry(t).push("app", img)}); !errors.Is(err, ErrTooLarge) {
				t.Errorf("error = %v", err)
			}
			wantNothingKept(t, s)
		})
	}
	for _, m := range []v1.Manifest{
		{Config: v1.Descriptor{Size: maxDocument + 1}},
		{Layers: []v1.Descriptor{{Size: -1}}},
		{Layers: []v1.Descriptor{{Size: 60}, {Size: 60}}},
	} {
		if _, err := downloadSize(&m, 100); !errors.Is(err, ErrTooLarge) {
			t.Errorf("downloadSize(%+v) = %v", m, err)
		}
	}
}
