// Package agentsandbox runs agent-sandbox's own Go SDK and example manifests against "paddock up".
//
// It is a module of its own, so that the SDK stays out of Paddock's go.mod. Its go.mod excludes the
// SDK's newer versions of what the two share, so that nothing is compiled twice.
package agentsandbox

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/agent-sandbox/clients/go/sandbox"

	"paddock.dev/paddock/test/harness"
)

var paddock *harness.Paddock

func TestMain(m *testing.M) { os.Exit(harness.Main(m, &paddock)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func claim(t *testing.T, opts sandbox.Options, pool, namespace string) (*sandbox.Client, *sandbox.Sandbox) {
	t.Helper()
	t.Setenv("KUBECONFIG", paddock.Env("KUBECONFIG"))
	client, err := sandbox.NewClient(t.Context(), opts)
	must(t, err)
	sb, err := client.CreateSandbox(t.Context(), pool, namespace)
	must(t, err)
	return client, sb
}

func prints(t *testing.T, sb *sandbox.Sandbox, command, want string) {
	t.Helper()
	result, err := sb.Run(t.Context(), command)
	must(t, err)
	if result.ExitCode != 0 || strings.TrimSpace(result.Stdout) != want {
		t.Errorf("%s: got %+v, want %q", command, result, want)
	}
}

func TestLifeOfAClaim(t *testing.T) {
	namespace := paddock.Namespace(t)
	paddock.CLI(t, "-n", namespace, "template", "create", "base")
	paddock.CLI(t, "-n", namespace, "pool", "create", "warm", "--template", "base", "--size", "1")
	authenticated, err := rest.TransportFor(paddock.Config)
	must(t, err)

	for name, opts := range map[string]sandbox.Options{
		"defaults":        {},
		"plain URL":       {APIURL: "http://" + paddock.Listen, HTTPTransport: authenticated},
		"Kubernetes' URL": {APIURL: paddock.Config.Host, HTTPTransport: authenticated},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			client, sb := claim(t, opts, "warm", namespace)
			prints(t, sb, "hostname", sb.SandboxName())
			failed, err := sb.Run(ctx, "echo no >&2; exit 3")
			if err != nil || failed.ExitCode != 3 || failed.Stderr != "no\n" {
				t.Errorf("a failing command: got %+v, %v", failed, err)
			}

			const file = "100% a file?.bin"
			content := bytes.Repeat([]byte{0, 1, 254, 255}, 1<<18)
			must(t, sb.Write(ctx, file, content))
			prints(t, sb, "mkdir deep && cp *.bin deep/ && wc -c <deep/'"+file+"'", fmt.Sprint(len(content)))
			if got, err := sb.Read(ctx, "deep/"+file); !bytes.Equal(got, content) {
				t.Errorf("the file came back changed, with %d bytes: %v", len(got), err)
			}
			if entries, err := sb.List(ctx, "deep"); len(entries) != 1 || entries[0].Name != file {
				t.Errorf("listing: got %+v, %v", entries, err)
			}

			must(t, sb.Suspend(ctx))
			if pod := paddock.Kubectl(t, "-n", namespace, "get", "pod", sb.SandboxName(), "--ignore-not-found"); pod != "" {
				t.Errorf("a suspended sandbox has a Pod: %s", pod)
			}
			must(t, sb.Resume(ctx))
			if exists, err := sb.Exists(ctx, file); exists || err != nil {
				t.Errorf("suspending drops the root filesystem, but the file exists: %v, %v", exists, err)
			}

			// The SDK knows nothing of a pause, after which the address that it sends is out of date.
			prints(t, sb, "echo kept >note", "")
			paddock.CLI(t, "-n", namespace, "pause", sb.SandboxName())
			paddock.CLI(t, "-n", namespace, "resume", sb.SandboxName())
			prints(t, sb, "cat note", "kept")

			gone := "sandbox/" + sb.SandboxName()
			must(t, client.DeleteSandbox(ctx, sb.ClaimName(), namespace))
			paddock.Kubectl(t, "-n", namespace, "wait", "--for=delete", "--timeout=1m", gone)
		})
	}
}
