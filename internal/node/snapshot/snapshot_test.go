package snapshot

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestRecheckFailsOnlyForPagesThatMayBeWrong(t *testing.T) {
	type step func(path string)
	touch := func(path string) { rewrite(t, path, pages) }
	alter := func(path string) { rewrite(t, path, bytes.ToUpper(pages)) }
	truncate := func(path string) { must(t, os.Truncate(path, 1)) }
	remove := func(path string) { must(t, os.RemoveAll(filepath.Dir(path))) }
	fetch := func(path string) {
		var sent bytes.Buffer
		must(t, captured(t).send(&sent))
		_, err := receive(&sent, filepath.Dir(path), nil)
		must(t, err)
	}
	for what, tc := range map[string]struct {
		meanwhile []step
		want      error
	}{
		"nothing":              {nil, nil},
		"only touched":         {[]step{touch}, nil},
		"deleted":              {[]step{remove}, nil},
		"replaced":             {[]step{fetch}, nil},
		"altered":              {[]step{alter}, errAltered},
		"truncated":            {[]step{truncate}, errAltered},
		"altered and deleted":  {[]step{alter, remove}, errAltered},
		"altered and replaced": {[]step{alter, fetch}, errAltered},
	} {
		s, err := captured(t).open(paddock.PurposePause)
		must(t, err)
		for _, do := range tc.meanwhile {
			do(filepath.Join(s.Dir, "pages.img"))
		}
		if err := s.Recheck(); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", what, err, tc.want)
		}
		s.Close()
	}
}
