package snapshot

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestRecheckFailsOnlyForPagesThatMayBeWrong(t *testing.T) {
	name := types.NamespacedName{Namespace: "n", Name: "s"}
	for what, tc := range map[string]struct {
		meanwhile func(k *Keeper, path string)
		want      error
	}{
		"nothing":                 {func(*Keeper, string) {}, nil},
		"a file is only touched":  {func(_ *Keeper, path string) { rewrite(t, path, pages) }, nil},
		"a file is removed":       {func(_ *Keeper, path string) { must(t, os.Remove(path)) }, nil},
		"the snapshot is deleted": {func(k *Keeper, _ string) { delete(k.byName, name) }, nil},
		"a file is altered":       {func(_ *Keeper, path string) { rewrite(t, path, bytes.ToUpper(pages)) }, errAltered},
	} {
		f, e := captured(t), &entry{written: make(chan struct{})}
		e.finish(f, nil)
		k := &Keeper{byName: map[types.NamespacedName]*entry{name: e}}
		tc.meanwhile(k, filepath.Join(f.dir, "pages.img"))
		if err := k.Recheck(name); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", what, err, tc.want)
		}
	}
}
