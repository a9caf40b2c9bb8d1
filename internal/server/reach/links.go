package reach

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

const (
	maxIdlePerPod = 32
	idleTimeout   = time.Minute
	// maxHeaderBytes bounds what a sandbox can make the server hold for one reply.
	maxHeaderBytes = 256 << 10
	// chunkBytes is what two TLS records hold. A chunk of a body that fits them, framing and all, takes
	// half the writes here and on the node, and half the packets in the sandbox.
	chunkBytes   = 32 << 10
	framingBytes = len("7ff8\r\n\r\n")
)

// links holds the connections to each Pod that has been called, until it moves or is deleted.
type links struct {
	mu    sync.Mutex
	byPod map[types.UID]*link
}

// link pools the connections to one Pod, by the host of a request's URL.
type link struct {
	http1, h2c *http.Transport
	dropped    atomic.Bool
}

// closeIdle also closes the HTTP/1 connections that become idle before the next request.
func (l *link) closeIdle() {
	l.http1.CloseIdleConnections()
	l.h2c.CloseIdleConnections()
}

// host names an endpoint to a link. Nothing looks it up.
func (e endpoint) host() string {
	if e.agent {
		return nodeapi.Agent
	}
	return netip.AddrPortFrom(netip.IPv4Unspecified(), e.port).String()
}

func endpointAt(address string) endpoint {
	numbered, err := netip.ParseAddrPort(address)
	return endpoint{agent: err != nil, port: numbered.Port()}
}

func (c *Client) linkTo(ctx context.Context, pod *corev1.Pod) (*link, error) {
	c.links.mu.Lock()
	defer c.links.mu.Unlock()
	if l := c.links.byPod[pod.UID]; l != nil {
		return l, nil
	}
	// The cache changes before it tells of it, so a Pod that is still there has its drop to come.
	now, err := kube.Find[corev1.Pod](ctx, c.cache, pod.Namespace, pod.Name, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	if now == nil || now.UID != pod.UID {
		return nil, nodeapi.ErrNotRunning
	}
	l := &link{http1: c.transportTo(pod), h2c: c.transportTo(pod)}
	l.http1.Protocols.SetHTTP1(true)
	l.h2c.Protocols.SetUnencryptedHTTP2(true)
	if leaving, err := c.isLeaving(ctx, pod); leaving || err != nil {
		l.http1.DisableKeepAlives, l.h2c.DisableKeepAlives = true, true
		return l, err
	}
	if c.links.byPod == nil {
		c.links.byPod = map[types.UID]*link{}
	}
	c.links.byPod[pod.UID] = l
	return l, nil
}

// isLeaving reports whether a Pod's Sandbox is moving away from it. Each call then needs a connection of
// its own, so that the node knows when none is under way.
func (c *Client) isLeaving(ctx context.Context, pod *corev1.Pod) (bool, error) {
	sb, err := kube.Find[agentsv1.Sandbox](ctx, c.cache, pod.Namespace, metav1.GetControllerOfNoCopy(pod).Name, client.UnsafeDisableDeepCopy)
	return sb != nil && paddockv1.MovingTo(sb) != "" && sb.Status.PodUID == pod.UID, err
}

func (c *Client) transportTo(pod *corev1.Pod) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return c.dialPod(ctx, pod, endpointAt(address))
		},
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		MaxIdleConns:           maxIdlePerPod,
		MaxIdleConnsPerHost:    maxIdlePerPod,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		WriteBufferSize:        chunkBytes,
	}
}

func (ls *links) drop(pod types.UID) {
	ls.mu.Lock()
	l := ls.byPod[pod]
	delete(ls.byPod, pod)
	ls.mu.Unlock()
	if l != nil {
		l.dropped.Store(true)
		go l.closeIdle() // Closing a TLS connection writes to it, which must not hold up the cache's events.
	}
}
