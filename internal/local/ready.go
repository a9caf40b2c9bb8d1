package local

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // For the manifests.
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
)

const (
	pollInterval = 40 * time.Millisecond
	checkTimeout = 5 * time.Second
)

//go:embed canary.yaml
var canaryManifests string

// await retries a check until it passes or ctx ends.
func (m *machine) await(ctx context.Context, what string, check func(context.Context) error) error {
	var lastErr error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		attempt, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		err := check(attempt)
		if lastErr == nil || ctx.Err() == nil { // An attempt that ctx interrupts says nothing of the cause.
			lastErr = err
		}
		return err == nil, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("gave up waiting for %s: %w; see %s", what, lastErr, m.dir.join(logsDir))
	}
	return err
}

// awaitAdmission waits until the policies that have been applied are in force, which no status
// shows. The API server loads them in order, so it applies one more and waits to be refused by it.
func (m *machine) awaitAdmission(ctx context.Context) error {
	// The name is new at each start, so that a canary which a crash left behind does not deny it.
	probe := &corev1.ConfigMap{Namespace: metav1.NamespaceSystem, Name: strings.ToLower(rand.Text())}
	canary, err := m.apply(ctx, canaryManifests, probe)
	if err != nil {
		return err
	}
	err = m.await(ctx, "admission policies", func(ctx context.Context) error {
		if err := m.client.Create(ctx, probe.DeepCopy(), client.DryRunAll); !apierrors.IsInvalid(err) {
			return cmp.Or(err, errors.New("they are not in force"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(m.client.Delete(ctx, canary[1]), m.client.Delete(ctx, canary[0]))
}

func (m *machine) checkServer(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.server.String()+"/readyz", nil)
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
	if !kube.NodeReady(&object) {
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
