package agentsandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/agent-sandbox/clients/go/sandbox"
)

var image = regexp.MustCompile(`(?m)^(\s+image:) .*$`)

// applyExample applies a file of the SDK's module, with nothing changed but its images.
func applyExample(t *testing.T, path string) {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/agent-sandbox").Output()
	must(t, err)
	manifest, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "examples", path))
	must(t, err)
	paddock.Must(t, image.ReplaceAllString(string(manifest), "$1 paddock.local/base"), "kubectl", "apply", "-f", "-")
}

func TestHelloWorldExample(t *testing.T) {
	applyExample(t, "hello-world-sandbox/hello-world.yaml")
	paddock.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=1m", "sandbox/hello-world")
	if got := paddock.CLI(t, "exec", "hello-world", "--", "hostname"); got != "hello-world" {
		t.Errorf("its host name is %q", got)
	}
}

func TestWarmPoolExamples(t *testing.T) {
	for _, tc := range []struct{ template, command, want string }{
		{"sandboxtemplate.yaml", "echo saved >/workspace/file && cat /workspace/file", "saved"},
		{"secure-sandboxtemplate.yaml", "echo $(id -u):$(id -g)", "1000:3000"}, // It has runtimeClassName: gvisor.
	} {
		t.Run(tc.template, func(t *testing.T) {
			applyExample(t, "warmpool-quickstart/"+tc.template)
			applyExample(t, "warmpool-quickstart/sandboxwarmpool.yaml")
			client, sb := claim(t, sandbox.Options{}, "sandboxwarmpool-example", "default")
			prints(t, sb, tc.command, tc.want)
			client.DeleteAll(t.Context())
			paddock.Kubectl(t, "delete", "sandboxwarmpools,sandboxtemplates", "--all")
		})
	}
}
