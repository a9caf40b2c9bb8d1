package local

import (
	"context"
	"crypto/rand"
	_ "embed" // For the canary.
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	pollInterval = 40 * time.Millisecond
	checkTimeout = 5 * time.Second
)

//go:embed canary.yaml
var canaryManifests string

// await repeats a check until it passes. If it never does, its last complaint is the cause.
func (m *machine) await(ctx context.Context, what string, check func(context.Context) error) error {
	var complaint error
	for {
		attempt, cancel := context.WithTimeout(ctx, checkTimeout)
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return fmt.Errorf("gave up waiting for %s: %w; see %s", what, complaint, m.dir.join(logsDir))
		}
	}
}

// awaitAdmission waits until the policies that have been applied are in force, which no status
// shows. The API server loads them in order, so it applies one more and waits to be refused by it.
func (m *machine) awaitAdmission(ctx context.Context) error {
	const name = "paddock-admission-canary"
	message := rand.Text()
	canary, err := render(canaryManifests, map[string]any{"Name": name, "Message": message})
	if err != nil {
		return err
	}
	if err := m.apply(ctx, canary); err != nil {
		return err
	}
	err = m.await(ctx, "admission policies", func(ctx context.Context) error {
		probe := &corev1.ConfigMap{Namespace: metav1.NamespaceSystem, Name: name}
		switch err := m.client.Create(ctx, probe, client.DryRunAll); {
		case err == nil:
			return errors.New("they are not in force")
		case !strings.Contains(err.Error(), message):
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(m.client.Delete(ctx, canary[1]), m.client.Delete(ctx, canary[0]))
}

func (m *machine) checkServer(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.frontDoor.String()+"/readyz", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// checkDefaultNamespace looks for what every Pod refers to.
func (m *machine) checkDefaultNamespace(ctx context.Context) error {
	return errors.Join(
		m.client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{}),
		m.client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kube-root-ca.crt"}, &corev1.ConfigMap{}),
	)
}

func (m *machine) checkNode(ctx context.Context) error {
	var object corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: m.NodeName}, &object); err != nil {
		return err
	}
	// The last run's status may still say Ready, but it names the last run's port.
	if object.Status.DaemonEndpoints.KubeletEndpoint.Port != int32(m.node.Port()) {
		return errors.New("it has not reported since it started")
	}
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(object.Status.Conditions, ready) {
		return errors.New("it is not Ready")
	}
	return nil
}

func (m *machine) checkDNS(ctx context.Context) error {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (conn net.Conn, err error) {
		err = m.router.Do(func() (err error) {
			conn, err = net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(m.router.Gateway(), dnsPort)))
			return err
		})
		return conn, err
	}}
	_, err := resolver.LookupNetIP(ctx, "ip4", "kubernetes.default.svc."+clusterDomain+".")
	return err
}

// checkServices reads kube-proxy's rules. Without them, a packet sent to try would leave the router.
func (m *machine) checkServices(ctx context.Context) error {
	return m.router.Do(func() error {
		nft := exec.CommandContext(ctx, "nft", "get", "element", "ip", "kube-proxy", "cluster-ips", "{", m.apiServiceIP().String(), "}")
		if err := nft.Run(); err != nil {
			return fmt.Errorf("it has written no rules: nft: %w", err)
		}
		return nil
	})
}
