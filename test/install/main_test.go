// Package install tests the life of Paddock on a cluster that has a real kubelet. It needs "make dist".
package install

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"paddock.dev/paddock/test/cluster"
	"paddock.dev/paddock/test/harness"
)

var (
	kube       *cluster.Cluster
	repository string
)

func TestMain(m *testing.M) {
	bin, err := harness.FindBin()
	if err == nil {
		repository = filepath.Dir(bin)
		kube, err = cluster.Enter()
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// try returns a command's output, and an error that holds what it said on stderr.
func try(stdin, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = repository, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %q: %w: %s", program, args, err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func feed(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	out, err := try(stdin, program, args...)
	if err != nil {
		t.Fatal(err, out)
	}
	return out
}

// sh runs a script that has to succeed, and returns its output.
func sh(t *testing.T, script string) string {
	t.Helper()
	return feed(t, "", "bash", "-euo", "pipefail", "-c", script)
}

// expect waits until a script prints want.
func expect(t *testing.T, script, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got, err := try("", "bash", "-c", script); got != want {
			return fmt.Errorf("%s: got %q (%w), want %q", script, got, err, want)
		}
		return nil
	})
}

// refused checks that a script fails, and why.
func refused(t *testing.T, script, why string) {
	t.Helper()
	if out, err := try("", "bash", "-c", script+" 2>&1"); err == nil || !strings.Contains(out, why) {
		t.Fatalf("%s: got %q (%v), want a failure with %q", script, out, err, why)
	}
}

// dnsManifest is CoreDNS in an ordinary Pod.
const dnsManifest = `
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec:
  selector: {k8s-app: kube-dns}
  ports: [{protocol: UDP, port: 53}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, namespace: kube-system}
---
apiVersion: v1
kind: Pod
metadata: {name: coredns, namespace: kube-system, labels: {k8s-app: kube-dns}}
spec:
  serviceAccountName: coredns
  containers:
    - name: coredns
      image: ` + cluster.Image + `
      command: [sh, -c, 'printf ". {\n kubernetes cluster.local\n}\n" >Corefile; exec /coredns']
      volumeMounts: [{name: program, mountPath: /coredns}]
  volumes: [{name: program, hostPath: {path: %q}}]
`

// prepareCluster adds what a real cluster has beyond its kubelet, and Paddock's image.
func prepareCluster(t *testing.T) {
	err := kube.Start("kube-proxy", "kube-proxy", "--kubeconfig="+os.Getenv("KUBECONFIG"), "--hostname-override=node-1",
		"--proxy-mode=nftables", "--cluster-cidr=10.244.0.0/20", "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	if err != nil {
		t.Fatal(err)
	}
	sh(t, `kubectl create clusterrolebinding coredns --clusterrole=cluster-admin --serviceaccount=kube-system:coredns`)
	feed(t, fmt.Sprintf(dnsManifest, filepath.Join(repository, "bin", "libexec", "coredns")), "kubectl", "apply", "-f", "-")
	// A host needs some route to a Service's address for kube-proxy to see the packet. This one leads nowhere.
	sh(t, `ip link add nowhere up type veth peer name nowhere-peer && ip route add 10.96.0.0/16 dev nowhere src 10.250.0.1`)
	sh(t, importImage+"dist/paddock-image.tar")
	// The CLI of the same release knows that image's name.
	sh(t, `tar -xf dist/paddock-v*.tar -C "$CLUSTER_DIR" --strip-components=1 paddock/bin/paddock`)
	t.Setenv("PATH", filepath.Join(kube.Dir, "bin")+":"+os.Getenv("PATH"))
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := try("", "bash", "-c", `kubectl get installation,nodes,pods,csr -A -o wide; paddock status
				grep -hv level=INFO /var/log/pods/paddock-system_*/*/*.log | grep -v " I[0-9]* " | tail -n 40
				paddock hosted-node remove --data-dir "$CLUSTER_DIR/paddock-node"`)
			t.Log(out)
		}
	})
}

const importImage = `ctr -a "$CLUSTER_DIR/containerd.sock" -n k8s.io images import `

// buildNext makes and imports an image that differs from that of "make dist" only in its version.
func buildNext(version string) error {
	_, err := try("", "bash", "-ec", `cd "$CLUSTER_DIR"
		go build -C "$OLDPWD" -o "$PWD/paddock" -ldflags "-X paddock.dev/paddock/internal/version.stamped=$0" ./cmd/paddock
		"$OLDPWD/hack/image" paddock next.tar
		`+importImage+`next.tar
		rm paddock next.tar`, version)
	return err
}
