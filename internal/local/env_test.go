package local

import (
	"os/exec"
	"testing"
)

func TestShellReadsExportAsText(t *testing.T) {
	for _, value := range []string{"", "/a b/c", `it's "$HOME" $(echo) \n`, "''", "`echo`;*\n#"} {
		got, err := exec.Command("sh", "-c", Variable{"V", value}.Export()+`; printenv V`).Output()
		if err != nil || string(got) != value+"\n" {
			t.Errorf("exported %q, and the shell read %q, %v", value, got, err)
		}
	}
}
