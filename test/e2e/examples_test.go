package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"paddock.dev/paddock/test/harness"
)

func TestExamples(t *testing.T) {
	for name, want := range map[string]string{
		"client": `exit code 0, \[apple fig pear\]`,
		"fixes":  `gregorian.patch passes.*no-centuries.patch fails.*only-400.patch fails.*year % 400 == 0\)`,
		"undo":   `Kept.*\+def total\(prices\): return max.*Undone.*D /root/shop/shop.py.*Undone.*Kept.*return sum.*cheapest.*# Shop`,
		"pool":   `(: prime 100000 is 1299709.*){2}`,
		"idle":   `visit 2.*Paused.*visit 3`,
		"app":    `Built in app-.*(1/1 +Running.*){2}Built in app-`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newCLIUser(t)
			example := exec.CommandContext(t.Context(), "../../examples/"+name+"/run")
			if name == "client" {
				example = exec.CommandContext(t.Context(), "go", "run", "../../examples/client")
			}
			example.Env = append(paddock.Environ(), "KUBECONFIG="+u.editedKubeconfig(func(config *clientcmdapi.Config) {
				config.Contexts[config.CurrentContext].Namespace = u.namespace
			}))
			output, err := example.CombinedOutput()
			t.Logf("%s", output)
			if err != nil || !regexp.MustCompile("(?s)"+want).Match(output) {
				t.Fatalf("got %v, want success and output that matches %s", err, want)
			}
			harness.Eventually(t, func() error {
				const kinds = "sandboxes,sandboxsnapshots,sandboxtemplates,sandboxwarmpools,sandboxclaims,deployments,services,pods"
				if left := u.kubectl("get", kinds, "-o", "name"); left != "" {
					return fmt.Errorf("the example left %s", left)
				}
				return nil
			})
		})
	}
}

func TestASandboxInUseIsNotIdle(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "busy", "--idle", "1s")
	u.awaitCondition("sandbox/busy", "Suspended", "True")
	// The command wakes it, and would be cut off by a pause.
	u.equal("a silent command", u.sh("busy", "sleep 4; echo done"), "done")
	u.awaitCondition("sandbox/busy", "Suspended", "True")
	m := u.model(u.overHTTP(), "")
	m.equal("a tool that wakes it", m.shell("busy", "echo awake").Stdout, "awake\n")
}
