// Package cluster runs tests and benchmarks beside an ordinary Kubernetes, with a real kubelet.
// It needs root and "make build cluster".
package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/test/harness"
)

// Image is busybox, which the node has without a registry.
const Image = "local.test/busybox:1"

// Cluster is a running Kubernetes of one node.
type Cluster struct {
	// Dir holds its logs, its credentials and containerd.sock.
	Dir string
	// Config is the administrator's, as is KUBECONFIG.
	Config *rest.Config
	// Client knows Kubernetes' kinds and Paddock's. It has no cache.
	Client client.WithWatch
}

// Enter starts a cluster and runs this program afresh inside its namespaces, where Enter returns.
// So call it first. The cluster, and whatever the program has started, end with the program.
// There, paddock and kubectl are on PATH.
func Enter() (*Cluster, error) {
	dir := os.Getenv("CLUSTER_DIR")
	if dir == "" {
		return nil, restartInside()
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	log.SetLogger(logr.Discard())
	c, err := kube.NewClient(config)
	return &Cluster{Dir: dir, Config: config, Client: c}, err
}

func restartInside() error {
	bin, binErr := harness.FindBin()
	self, selfErr := os.Executable()
	if err := errors.Join(binErr, selfErr); err != nil {
		return err
	}
	script := filepath.Join(bin, "..", "test", "cluster", "run")
	return syscall.Exec(script, append([]string{script, self}, os.Args[1:]...), os.Environ())
}

// Kubectl runs kubectl on some input, as the administrator, and returns its output, trimmed of space.
func (c *Cluster) Kubectl(stdin string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("kubectl", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %q: %w: %s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Start runs a program until the cluster ends, with its output in Dir/NAME.log.
func (c *Cluster) Start(name, program string, args ...string) error {
	output, err := os.Create(filepath.Join(c.Dir, name+".log"))
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, output, output
	return cmd.Start()
}
