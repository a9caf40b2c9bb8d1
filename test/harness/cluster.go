package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// apiPort is where HostIP offers the API server, whose own port changes with each start.
const apiPort = 6443

// cluster is the Nodes that a Paddock has beside its own. Their methods are not for concurrent use,
// except that different Nodes may start and stop at once.
type cluster struct {
	lan   *lan
	nodes []*Node
	made  int
}

// AddNodes starts more nodes for a running Paddock. Close removes those that have not been lost.
//
// The node of "paddock up" listens on loopback, where no other could fetch from it, so it is
// cordoned for as long as there are others.
func (p *Paddock) AddNodes(count int) ([]*Node, error) {
	nodes := make([]*Node, count)
	var starting errgroup.Group
	for i := range nodes {
		var err error
		if nodes[i], err = p.NewNode(); err != nil {
			return nil, errors.Join(err, starting.Wait())
		}
		starting.Go(nodes[i].Start)
	}
	return nodes, starting.Wait()
}

// AddNodesForTest is AddNodes for one test, at whose end they are lost.
func (p *Paddock) AddNodesForTest(t testing.TB, count int) []*Node {
	t.Helper()
	nodes, err := p.AddNodes(count)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := Lose(nodes...); err != nil {
			t.Error(err)
		}
	})
	return nodes
}

// Expose offers Nodes a port of the test's loopback, as that port of HostIP.
func (p *Paddock) Expose(port int) error {
	if err := p.ensureLAN(); err != nil {
		return err
	}
	return p.lan.expose(port, func() string { return loopback(port) })
}

// Cordon keeps new Pods off a node, or lets them on again.
func (p *Paddock) Cordon(name string, cordoned bool) error {
	patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, cordoned)
	return p.Client.Patch(context.Background(), &corev1.Node{Name: name}, client.RawPatch(types.MergePatchType, patch))
}

// DirectConfig is an administrator's that goes straight to the API server, until the next Start.
func (p *Paddock) DirectConfig() (*rest.Config, error) {
	return clientcmd.BuildConfigFromFlags("", p.pki("paddock-up.kubeconfig"))
}

// OwnNode names the node of "paddock up".
func (p *Paddock) OwnNode() (string, error) {
	s, err := p.settings()
	return s.NodeName, err
}

func (p *Paddock) cordonOwnNode(cordoned bool) error {
	name, err := p.OwnNode()
	if err != nil {
		return err
	}
	return p.Cordon(name, cordoned)
}

type settings struct{ NodeName, ServiceCIDR string }

func (p *Paddock) settings() (s settings, err error) {
	text, err := os.ReadFile(filepath.Join(p.DataDir, "settings.json"))
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(text, &s)
}

func (p *Paddock) ensureLAN() (err error) {
	if p.lan != nil {
		return nil
	}
	if p.lan, err = newLAN(); err != nil {
		return err
	}
	return p.lan.expose(apiPort, func() string {
		config, err := p.DirectConfig()
		if err != nil {
			return "" // A start is writing it, and the node will try again.
		}
		return strings.TrimPrefix(config.Host, "https://")
	})
}

func (p *Paddock) pki(name string) string { return filepath.Join(p.DataDir, "pki", name) }

func (p *Paddock) closeCluster() error {
	if p.lan == nil {
		return nil
	}
	return errors.Join(Lose(slices.Clone(p.nodes)...), p.lan.close())
}
