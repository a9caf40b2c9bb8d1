package local

import "testing"

func TestCheckFormat(t *testing.T) {
	for name, tc := range map[string]struct {
		names  []string
		format string
		usable bool
	}{
		"empty":              {usable: true},
		"new file system":    {names: []string{"lost+found"}, usable: true},
		"crash at the first": {names: []string{"paddock-format.new"}, usable: true},
		"ours":               {names: []string{"etcd", "paddock-format"}, format: "1\n", usable: true},
		"foreign":            {names: []string{"lost+found", "notes.txt"}},
		"newer":              {names: []string{"paddock-format"}, format: "3\n"},
		"garbled":            {names: []string{"paddock-format"}, format: "one"},
		"emptied":            {names: []string{"etcd", "paddock-format"}},
	} {
		if err := checkFormat(tc.names, tc.format); (err == nil) != tc.usable {
			t.Errorf("%s: checkFormat() = %v, want usable = %v", name, err, tc.usable)
		}
	}
}
