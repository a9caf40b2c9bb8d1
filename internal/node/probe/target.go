package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// maxOutputBytes is how much of a failed command's output is reported.
const maxOutputBytes = 1024

// Target is a container to probe. Checks reach that container and nothing else.
type Target struct {
	Container *corev1.Container
	IP        netip.Addr
	Dial      func(ctx context.Context, port uint16) (net.Conn, error)
	Exec      func(ctx context.Context, argv []string, output io.Writer) (exitCode int, err error)
}

// Check runs a probe once, and returns nil if it passes.
func (t Target) Check(ctx context.Context, h corev1.ProbeHandler) error {
	switch {
	case h.Exec != nil:
		return t.exec(ctx, h.Exec.Command)
	case h.HTTPGet != nil:
		return t.get(ctx, h.HTTPGet)
	case h.TCPSocket != nil:
		return t.connect(ctx, h.TCPSocket.Port)
	case h.GRPC != nil:
		return t.health(ctx, h.GRPC)
	}
	return errors.New("the handler has no action that can be run")
}

// Hook runs a postStart or preStop hook.
func (t Target) Hook(ctx context.Context, h *corev1.LifecycleHandler) error {
	if h.Sleep == nil {
		return t.Check(ctx, corev1.ProbeHandler{Exec: h.Exec, HTTPGet: h.HTTPGet})
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Duration(h.Sleep.Seconds) * time.Second):
		return nil
	}
}

func (t Target) exec(ctx context.Context, argv []string) error {
	var output head
	code, err := t.Exec(ctx, argv, &output)
	if err == nil && code != 0 {
		return fmt.Errorf("%s exited with %d: %s", argv[0], code, strings.TrimSpace(string(output)))
	}
	return err
}

func (t Target) connect(ctx context.Context, name intstr.IntOrString) error {
	port, err := t.port(name)
	if err != nil {
		return err
	}
	conn, err := t.Dial(ctx, port)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (t Target) get(ctx context.Context, action *corev1.HTTPGetAction) error {
	port, err := t.port(action.Port)
	if err != nil {
		return err
	}
	address, err := url.Parse(action.Path)
	if err != nil {
		return err
	}
	address.Scheme, address.Host = strings.ToLower(string(action.Scheme)), netip.AddrPortFrom(t.IP, port).String()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "kube-probe/paddock") // Servers know probes by this prefix.
	}
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return t.Dial(ctx, port) },
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, // As the kubelet: it asks for health, not identity.
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("GET %s answered %s", action.Path, response.Status)
	}
	return nil
}

func (t Target) health(ctx context.Context, action *corev1.GRPCAction) error {
	conn, err := grpc.NewClient("passthrough:///"+netip.AddrPortFrom(t.IP, uint16(action.Port)).String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return t.Dial(ctx, uint16(action.Port)) }))
	if err != nil {
		return err
	}
	defer conn.Close()
	request := &health.HealthCheckRequest{}
	if action.Service != nil {
		request.Service = *action.Service
	}
	response, err := health.NewHealthClient(conn).Check(ctx, request)
	if err == nil && response.GetStatus() != health.HealthCheckResponse_SERVING {
		return fmt.Errorf("the service is %s", response.GetStatus())
	}
	return err
}

func (t Target) port(name intstr.IntOrString) (uint16, error) {
	for _, port := range t.Container.Ports {
		if name.Type == intstr.String && port.Name == name.StrVal {
			return uint16(port.ContainerPort), nil
		}
	}
	number, err := strconv.ParseUint(name.String(), 10, 16)
	if err != nil {
		return 0, fmt.Errorf("the container has no port named %q", name.String())
	}
	return uint16(number), nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutputBytes-len(*h))]...)
	return len(p), nil
}
