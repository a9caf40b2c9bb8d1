package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Registry opens clusters for callers. It reads the Secrets at each call, so that a cluster
// can be used as soon as it is added and no longer than until it is removed.
type Registry struct {
	own     *Client
	secrets client.Reader
	// Both are keyed by the hash of a kubeconfig; verified by that and a user's name.
	clients, verified *cache.LRUExpireCache
}

// NewRegistry returns a Registry of own and of the clusters that are stored in secrets.
func NewRegistry(own *Client, secrets client.Reader) *Registry {
	return &Registry{own: own, secrets: secrets, clients: cache.NewLRUExpireCache(cacheSize), verified: cache.NewLRUExpireCache(cacheSize)}
}

// Member is a cluster of a Registry.
type Member struct {
	Name string
	// Open returns a client that acts for the caller of a request's context.
	Open func(context.Context) (*Client, error)
}

// Get returns the cluster of that name. An empty name means our own.
func (r *Registry) Get(ctx context.Context, name string) (Member, error) {
	if name == "" || name == Own {
		return r.ownMember(), nil
	}
	stored, err := find(ctx, r.secrets, name)
	if err != nil {
		return Member{}, err
	}
	return r.member(stored), nil
}

// All returns every cluster, beginning with our own.
func (r *Registry) All(ctx context.Context) ([]Member, error) {
	stored, err := List(ctx, r.secrets)
	if err != nil {
		return nil, err
	}
	members := []Member{r.ownMember()}
	for _, s := range stored {
		members = append(members, r.member(s))
	}
	return members, nil
}

func (r *Registry) ownMember() Member {
	return Member{Own, func(context.Context) (*Client, error) { return r.own, nil }}
}

func (r *Registry) member(stored Registration) Member {
	return Member{stored.Name(), func(ctx context.Context) (*Client, error) {
		hash := sha256.Sum256(stored.secret.Data[secretKey])
		c, err := r.client(hash, stored)
		if err != nil {
			return nil, err
		}
		return c, r.verifyImpersonation(ctx, hash, c)
	}}
}

func (r *Registry) client(hash [sha256.Size]byte, stored Registration) (*Client, error) {
	if c, ok := r.clients.Get(hash); ok {
		return c.(*Client), nil
	}
	k, err := stored.Kubeconfig()
	if err != nil {
		return nil, err
	}
	c, err := connectOther(k.Config)
	if err != nil {
		return nil, err
	}
	r.clients.Add(hash, c, time.Hour)
	return c, nil
}

// verifyImpersonation checks that a cluster authenticates us as the caller.
// A proxy in front of it that dropped the
// headers of impersonation would otherwise give every caller the stored credentials' permissions.
func (r *Registry) verifyImpersonation(ctx context.Context, hash [sha256.Size]byte, c *Client) error {
	caller, err := callerOf(ctx)
	if err != nil {
		return err
	}
	key := string(hash[:]) + caller.User.Username
	if _, ok := r.verified.Get(key); ok {
		return nil
	}
	seen, err := c.WhoAmI(ctx)
	if err != nil {
		return err
	}
	// The name alone proves nothing to a caller who shares it with the stored credentials.
	extra := func(group string) bool {
		return group != "system:authenticated" && !slices.Contains(caller.User.Groups, group)
	}
	if seen.Username != caller.User.Username || slices.ContainsFunc(seen.Groups, extra) {
		return fmt.Errorf("it ignores impersonation, so nothing can be done there as %q", caller.User.Username)
	}
	r.verified.Add(key, struct{}{}, cacheTTL)
	return nil
}
