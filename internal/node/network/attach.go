package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/node/network/policy"
)

// Attachment is a network namespace that is ready for one sandbox.
type Attachment struct {
	// IP is the Pod's address.
	IP netip.Addr
	// Path names the namespace to other processes, until Close.
	Path string

	ns *os.File
}

// Close lets go of the namespace, which then lasts as long as a sandbox is in it. The Pod keeps its
// address until Detach.
func (a *Attachment) Close() error { return a.ns.Close() }

// Attach gives a Pod a namespace, with every NetworkPolicy in force that was written before the
// call. A Pod that is attached already gets a new namespace with the same address, and its old one
// is cut off; that needs no API server.
func (n *Network) Attach(ctx context.Context, pod *corev1.Pod) (*Attachment, error) {
	old, again, err := n.linkOf(ctx, pod.UID)
	if err != nil {
		return nil, fmt.Errorf("waiting for the cluster's NetworkPolicies: %w", err)
	}
	if again {
		if err := n.retire(old.index); err != nil {
			return nil, err
		}
		n.reaping.request()
		return n.attach(pod, old.addr, func() error { return nil })
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	current := make(chan error, 1)
	go func() { current <- n.awaitPolicies(ctx, pod.Namespace) }()

	addr, err := n.pool.take(ctx)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	n.attached[pod.UID] = &attachedPod{addr: addr}
	n.mu.Unlock()
	a, err := n.attach(pod, addr, func() error { return <-current })
	if err != nil {
		return nil, errors.Join(err, n.Detach(pod.UID))
	}
	return a, nil
}

// linkOf waits until policy is being enforced, and returns the Pod's link if it has one.
func (n *Network) linkOf(ctx context.Context, uid types.UID) (podLink, bool, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for !n.enforcing {
		if err := n.observed.wait(ctx, &n.mu); err != nil {
			return podLink{}, false, err
		}
	}
	if a := n.attached[uid]; a != nil {
		return a.podLink, true, nil
	}
	return podLink{}, false, nil
}

// attach makes the link while policies catch up, and then lets the Pod's traffic through.
func (n *Network) attach(pod *corev1.Pod, addr netip.Addr, awaitPolicies func() error) (*Attachment, error) {
	ns, index, err := n.createLink(pod.UID, addr)
	if err != nil {
		return nil, err
	}
	err = awaitPolicies()

	n.mu.Lock()
	defer n.mu.Unlock()
	a := n.attached[pod.UID]
	a.index = index
	if err == nil {
		a.pod = newest(pod.DeepCopy(), a.pod, n.pods[pod.UID])
		n.updatePod(pod.UID)
		err = errors.Join(n.state.Check(policy.Local(a.pod, addr)), n.commit())
	}
	if err != nil {
		ns.Close()
		return nil, err
	}
	return &Attachment{IP: addr, Path: fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.Fd()), ns: ns}, nil
}

// Detach takes a Pod off the network, if it is on it. New connections fail at once; the link goes,
// and the address is freed, in the background.
func (n *Network) Detach(uid types.UID) error {
	n.mu.Lock()
	a := n.attached[uid]
	n.mu.Unlock()
	if a == nil {
		return nil
	}
	// Outside the mutex, since this waits whenever the kernel is busy with other links.
	if err := n.retire(a.index); err != nil {
		return err
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.attached, uid)
	n.updatePod(uid)
	n.pool.release(a.addr)
	n.reaping.request()
	return n.commit()
}

// CheckConfined fails if an attached Pod has the defaults in a direction that a snapshot's source
// was limited in. The Sandbox controller makes no such Pod, but others can.
func (n *Network) CheckConfined(uid types.UID, source *agentsv1.Confinement) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range policy.DirectionsOf(source) {
		if !n.state.Isolates(uid, d) {
			return fmt.Errorf("a NetworkPolicy limited its source's %s, and none limits this Pod's", d)
		}
	}
	return nil
}
