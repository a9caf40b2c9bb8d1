package network

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrPoliciesUnknown means that the API server has not said which policies a new Pod is under.
var ErrPoliciesUnknown = errors.New("cannot list the NetworkPolicies")

const (
	listTimeout = 30 * time.Second

	// catchUpTimeout is how long the cache gets to match a listing. It never will if a listed policy
	// was deleted before the comparison, so a new listing is taken then.
	catchUpTimeout = 50 * time.Millisecond
)

// AwaitPolicy returns once the kernel has the rules for that version of a Pod or a later one, under
// every policy that was written before the call. It reports false if the node knows no such Pod.
func (n *Network) AwaitPolicy(ctx context.Context, namespace string, uid types.UID, version string) (known bool, err error) {
	if err := n.awaitPolicies(ctx, namespace); err != nil {
		return false, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for !n.enforcing || n.pods[uid] != nil && isAfter(version, n.pods[uid].ResourceVersion) {
		if err := n.observed.wait(ctx, &n.mu); err != nil {
			return false, err
		}
	}
	return n.pods[uid] != nil, n.commit()
}

// awaitPolicies returns once the state holds every change to a namespace's policies that the API
// server had accepted before the call.
func (n *Network) awaitPolicies(ctx context.Context, namespace string) error {
	for timeout := catchUpTimeout; ; timeout = min(2*timeout, listTimeout) {
		l, err := n.lister.list(ctx, namespace)
		if err != nil {
			return fmt.Errorf("%w of namespace %s: %w", ErrPoliciesUnknown, namespace, err)
		}
		if n.catchUp(ctx, namespace, l, timeout) {
			return nil
		}
	}
}

func (n *Network) catchUp(ctx context.Context, namespace string, l *listing, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	n.mu.Lock()
	defer n.mu.Unlock()
	for !l.reachedBy(n.versions[namespace]) {
		if n.observed.wait(ctx, &n.mu) != nil {
			return false
		}
	}
	return true
}

// setVersion records the version of a policy in the state, or "" for none. The caller holds mu.
func (n *Network) setVersion(namespace, name, version string) {
	if n.versions[namespace] == nil {
		n.versions[namespace] = map[string]string{}
	}
	n.versions[namespace][name] = version
	if version == "" {
		delete(n.versions[namespace], name)
	}
	if len(n.versions[namespace]) == 0 {
		delete(n.versions, namespace)
	}
}

// listing is the versions of a namespace's policies at one moment.
type listing struct {
	asked    time.Time
	version  string
	policies map[string]string
}

// reachedBy reports whether known, a map of names to versions, is at that moment or past it.
func (l *listing) reachedBy(known map[string]string) bool {
	for name, listed := range l.policies {
		if version, ok := known[name]; !ok || isAfter(listed, version) {
			return false
		}
	}
	for name, version := range known {
		if _, listed := l.policies[name]; !listed && !isAfter(version, l.version) {
			return false
		}
	}
	return true
}

// isAfter compares two versions of one kind of object.
func isAfter(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// policyLister reads from the API server. Concurrent callers share a request.
type policyLister struct {
	reader  client.Reader
	flights singleflight.Group
}

// list returns a listing that was asked for after the call began.
func (p *policyLister) list(ctx context.Context, namespace string) (*listing, error) {
	began := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case result := <-p.flights.DoChan(namespace, func() (any, error) { return p.fetch(ctx, namespace) }):
			if result.Err != nil {
				return nil, result.Err
			}
			if l := result.Val.(*listing); !l.asked.Before(began) {
				return l, nil
			}
		}
	}
}

func (p *policyLister) fetch(ctx context.Context, namespace string) (*listing, error) {
	// Others may be waiting for the request of a caller that gives up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout)
	defer cancel()
	l := &listing{asked: time.Now(), policies: map[string]string{}}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(networkingv1.SchemeGroupVersion.WithKind("NetworkPolicyList"))
	if err := p.reader.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	l.version = list.ResourceVersion
	for i := range list.Items {
		l.policies[list.Items[i].Name] = list.Items[i].ResourceVersion
	}
	return l, nil
}
