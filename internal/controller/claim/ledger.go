package claim

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
)

// ledger is what the controller knows beyond its cache. A new process needs none of it, since it
// starts from a fresh cache.
type ledger struct {
	mu      sync.Mutex
	tickets map[client.ObjectKey]*ticket
	holders map[types.UID]client.ObjectKey // from a member to the claim that it is set aside for
}

// ticket is the ledger's record of one claim. Only the worker that has the claim touches it.
type ticket struct {
	key    client.ObjectKey
	claim  types.UID
	opened time.Time
	member types.UID

	// tried is the member, as it was, that an adoption was last sent for. The cache shows that
	// version until it learns how the adoption went, and meanwhile the claim tries for no other.
	tried *agentsv1.Sandbox
	// cold is set once a create has been sent. Creates share a name, so only one can succeed.
	cold bool
}

func newLedger() *ledger {
	return &ledger{tickets: map[client.ObjectKey]*ticket{}, holders: map[types.UID]client.ObjectKey{}}
}

// open returns c's ticket.
func (l *ledger) open(c *extv1.SandboxClaim, now time.Time) *ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := client.ObjectKeyFromObject(c)
	t := l.tickets[key]
	if t == nil || t.claim != c.UID {
		l.releaseLocked(t)
		t = &ticket{key: key, claim: c.UID, opened: now}
		l.tickets[key] = t
	}
	return t
}

// close forgets a claim that is gone.
func (l *ledger) close(key client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseLocked(l.tickets[key])
	delete(l.tickets, key)
}

// reserve sets aside for t the best of the offers that no other claim holds, or returns nil. It
// reads the offers under the lock, so that any later change of the member finds its holder.
func (l *ledger) reserve(t *ticket, offers func() ([]*agentsv1.Sandbox, error)) (*agentsv1.Sandbox, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseLocked(t)
	members, err := offers()
	var best *agentsv1.Sandbox
	for _, sb := range members {
		if _, held := l.holders[sb.UID]; !held && (best == nil || bestFirst(sb, best) < 0) {
			best = sb
		}
	}
	if best == nil {
		return nil, err
	}
	t.member, l.holders[best.UID] = best.UID, t.key
	// A copy of the struct, so that the ticket does not keep the whole list alive.
	return new(*best), nil
}

func (l *ledger) release(t *ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseLocked(t)
}

func (l *ledger) releaseLocked(t *ticket) {
	if t != nil {
		delete(l.holders, t.member)
		t.member = ""
	}
}

// holder returns the claim that a member is set aside for.
func (l *ledger) holder(member types.UID) (client.ObjectKey, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, ok := l.holders[member]
	return key, ok
}
