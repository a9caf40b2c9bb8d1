// Package client is Paddock's Go client. The CLI, the E2B API, MCP and the console all call it, so an
// operation means the same in each.
//
// An operation stores its intent in one write and then watches for the outcome, so the controllers
// finish what a caller that dies has begun. It returns when its result is usable, and needs rights
// only in the sandbox's namespace. A failure is a Kubernetes StatusError that names the cause.
package client

import (
	"cmp"
	"sync"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

// Client carries out operations with the rights that it was made with. It is safe for concurrent use.
type Client struct {
	// kube reads from the API server.
	kube client.WithWatch
	// cached is for reads that may lag behind other processes' writes. Without a cache it is kube.
	cached client.Client
	// informers does not wait for this process's writes either. It is nil without a cache.
	informers client.Reader
	// config is nil unless the Client came from NewForConfig.
	config *rest.Config
	// transport is nil for the way through the Kubernetes API.
	transport Transport
	// nodes is nil outside Paddock's server.
	nodes *nodeapi.Dialer
	// observe may be nil.
	observe func(*agentsv1.Sandbox)
	// taking holds the UIDs of the pool members being taken, so that concurrent calls try different ones.
	taking *sync.Map
}

// NewForConfig returns a Client for the cluster that config describes. It makes no request.
func NewForConfig(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = cmp.Or(config.QPS, -1) // The API server has its own flow control.
	objects, err := client.NewWithWatch(config, client.Options{Scheme: kube.Scheme, Mapper: staticMapper()})
	if err != nil {
		return nil, err
	}
	c := New(objects)
	c.config = config
	return c, nil
}

// New returns a Client that uses c, which must know Paddock's kinds and must not read from a cache.
func New(c client.WithWatch) *Client {
	return &Client{kube: c, cached: c, taking: &sync.Map{}}
}

// WithCache returns a Client for a program that runs controllers, given its manager's client and
// cache. It reads templates, policies and pools from the cache. It writes through managed, so that
// reads through managed reflect every operation that has returned.
func (c *Client) WithCache(managed client.Client, cache client.Reader) *Client {
	with := *c
	with.kube, with.cached, with.informers = liveReads{managed, c.kube}, managed, cache
	return &with
}

// Kubernetes returns the underlying client, to get, list and watch Sandboxes and the other kinds.
func (c *Client) Kubernetes() client.WithWatch { return c.kube }

func snapshotName(sandbox, kind string) string {
	return kube.DeriveName(sandbox, kind+"-"+rand.String(10))
}
