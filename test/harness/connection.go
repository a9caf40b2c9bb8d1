package harness

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv/poll"
)

// connection is what Start learns. It stays valid across restarts.
type connection struct {
	// Config is the administrator's, through the server.
	Config *rest.Config
	// Client knows Kubernetes' kinds and Paddock's. It has no cache.
	Client client.WithWatch

	env map[string]string
}

// Env returns a variable that "paddock env" exports.
func (p *Paddock) Env(name string) string { return p.env[name] }

func (p *Paddock) connect() error {
	// A real shell reads the output, as a user's does.
	shell := exec.Command("sh", "-ec", `lines=$("$0"/paddock env --data-dir "$1"); eval "$lines"; unset PWD; env -0`, p.Bin, p.DataDir)
	shell.Env = []string{}
	output, err := shell.CombinedOutput()
	if err != nil {
		return fmt.Errorf("paddock env: %w: %s", err, output)
	}
	p.env = map[string]string{}
	for variable := range strings.SplitSeq(strings.TrimSuffix(string(output), "\x00"), "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		p.env[name] = value
	}

	if p.Config, err = clientcmd.BuildConfigFromFlags("", p.Env("KUBECONFIG")); err != nil {
		return err
	}
	p.Config.QPS = -1
	log.SetLogger(logr.Discard())
	p.Client, err = kube.NewClient(p.Config)
	return err
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace makes a namespace for a test, and deletes it afterwards if Paddock is running.
func (p *Paddock) Namespace(t testing.TB) string {
	t.Helper()
	prefix := fmt.Sprintf("%.50s-", notInName.ReplaceAllString(strings.ToLower(t.Name()), "-"))
	namespace := &corev1.Namespace{GenerateName: prefix}
	if err := p.Client.Create(t.Context(), namespace); err != nil {
		t.Fatalf("making a namespace: %v", err)
	}
	t.Cleanup(func() {
		if p.up.exited() {
			return
		}
		if err := p.Client.Delete(context.Background(), namespace); client.IgnoreNotFound(err) != nil {
			t.Errorf("deleting namespace %s: %v", namespace.Name, err)
		}
	})
	return namespace.Name
}

// deleteSandboxes saves the last stop the work of pausing them.
func (p *Paddock) deleteSandboxes() error {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	var sandboxes agentsv1.SandboxList
	if err := p.Client.List(ctx, &sandboxes); err != nil {
		return err
	}
	for _, sandbox := range sandboxes.Items {
		if err := p.Client.Delete(ctx, &sandbox); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// Eventually calls check until it returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	poll.Until(t, check)
}
