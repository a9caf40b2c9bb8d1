package up

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock.dev/paddock/internal/local/doctor"
	"paddock.dev/paddock/test/harness"
)

func TestDoctorPassesThisMachineAndChangesNothing(t *testing.T) {
	p := harness.NewForTest(t)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	network := func() string {
		return string(must(exec.Command("sh", "-ec", "nft list ruleset; ip link").Output())(t))
	}
	before := network()
	wantText(t, p.CLI(t, "doctor", "--listen", p.Listen), "a sandbox started", "a namespace took", "can run Paddock")
	if _, err := os.Stat(p.DataDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the data directory was made: %v", err)
	}
	if left := must(os.ReadDir(scratch))(t); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	if after := network(); after != before {
		t.Errorf("the network was:\n%s\nand is:\n%s", before, after)
	}
}

func TestDoctorNamesEachObstacle(t *testing.T) {
	p := harness.NewForTest(t)
	defer must(net.Listen("tcp", p.Listen))(t).Close()
	check(t, exec.Command("ip", "route", "add", "blackhole", "10.77.1.0/24").Run())
	defer func() { check(t, exec.Command("ip", "route", "del", "10.77.1.0/24").Run()) }()

	result := p.Run(t, "", "paddock", "doctor", "--listen", p.Listen, "--pod-cidr", "10.77.0.0/20", "-o", "json")
	var report struct {
		OK     bool
		Checks []doctor.Finding
	}
	check(t, json.Unmarshal([]byte(result.Stdout), &report))
	var failed []string
	for _, finding := range report.Checks {
		if finding.Status == doctor.Failed {
			failed = append(failed, finding.Check)
		}
	}
	if result.Code != 1 || report.OK || !slices.Equal(failed, []string{"addresses", "ports"}) {
		t.Errorf("want the addresses and ports to fail, got %v", result)
	}
	wantText(t, result.Stdout, "10.77.1.0/24", p.Listen)
}

// testLogs checks a run in which nothing has gone wrong, with PADDOCK_LOG_FORMAT=json.
func testLogs(t *testing.T, p *harness.Paddock) {
	for _, name := range []string{"paddock-server.log", "paddock-node.log"} {
		text := string(must(os.ReadFile(filepath.Join(p.DataDir, "logs", name)))(t))
		wantText(t, text, `"msg":"Starting"`)
		for line := range strings.Lines(text) {
			var record struct{ Level, Controller string }
			if err := json.Unmarshal([]byte(line), &record); err != nil || record.Level != "INFO" || record.Controller != "" {
				t.Errorf("%s has %s", name, line)
			}
		}
	}
}
